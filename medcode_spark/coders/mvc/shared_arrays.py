"""Large derived arrays, built once for a host and memory-mapped by all its workers."""

import fcntl
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from medcode_spark.errors import MedcodeError
from medcode_spark.storage import host_cache

_MODELS_KEPT = 3


def shared_array(digest: str, name: str, shape: tuple[int, ...], blocks: Iterable[np.ndarray]) -> np.ndarray:
    root = host_cache() / "arrays"
    root.mkdir(exist_ok=True)
    file = root / digest / f"{name}-{'x'.join(map(str, shape))}.float32"
    with open(root / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        file.parent.mkdir(exist_ok=True)
        os.utime(file.parent)
        if not file.exists():
            _drop_least_recent(root)
            _write(file, blocks)
        return np.asarray(np.memmap(file, np.float32, "r", shape=shape))


def _drop_least_recent(root: Path) -> None:
    """Safe beside a running job: a mapped file outlives its name."""
    folders = sorted((folder for folder in root.iterdir() if folder.is_dir()), key=os.path.getmtime)
    for folder in folders[:-_MODELS_KEPT]:
        shutil.rmtree(folder)


def _write(file: Path, blocks: Iterable[np.ndarray]) -> None:
    partial = file.with_suffix(".partial")
    try:
        with open(partial, "wb") as output:
            for block in blocks:
                output.write(np.ascontiguousarray(block, np.float32).data)
            output.flush()
            os.fsync(output.fileno())
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise MedcodeError(f"Cannot write {file}: {error.strerror}. Set TMPDIR to a disk with room.") from None
    partial.rename(file)
