"""Keeps what is derived from the code books in the user's cache folder, so that a new process starts quickly."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Several installations may share the folder, so one that writes must leave room for the others' editions.
_EDITIONS_KEPT = 8


def cached(name: str, sources: Sequence[Path], build: Callable[[], T]) -> T:
    """What `build` returns, read from the cache if the sources have not changed since it was stored.

    Args:
        name: Names the data. It is part of a file's name.
        sources: The files that the data depends on, with the source files of the code that builds it.
        build: Makes the data, which must be fit for JSON.

    Returns:
        The data as JSON gives it back, on the first call too: tuples are lists, and keys are strings.
    """
    file = cache_folder() / f"{name}.{cache_key(sources)}.json"
    with suppress(OSError, ValueError):
        return json.loads(file.read_bytes())
    content = json.dumps(build(), separators=(",", ":"))
    with suppress(OSError):
        _write(file, content)
        for old in sorted(file.parent.glob(f"{name}.*.json"), key=os.path.getmtime)[:-_EDITIONS_KEPT]:
            old.unlink()
    return json.loads(content)


def cache_key(sources: Sequence[Path]) -> str:
    """Changes when any of the files moves, or changes its size or time."""
    stamps = [(str(path.resolve()), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in sources]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]


def cache_folder() -> Path:
    if chosen := os.environ.get("MEDCODE_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "medcode"


def _write(file: Path, content: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        (draft := Path(scratch, file.name)).write_text(content, "ascii")
        draft.replace(file)
