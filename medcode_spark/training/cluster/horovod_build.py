"""Builds Horovod's unmodified source release for the installed torch, and keeps the wheel."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from medcode_spark.errors import MedcodeError
from medcode_spark.progress import log

_RELEASE = "horovod==0.28.1"
_FIRST_TORCH_ON_CPP20 = (2, 14)
_OPTIONS = {
    "HOROVOD_WITH_PYTORCH": "1",
    "HOROVOD_WITH_GLOO": "1",
    "HOROVOD_WITHOUT_MPI": "1",
    "HOROVOD_WITHOUT_NVTX": "1",
    "HOROVOD_WITHOUT_TENSORFLOW": "1",
    "HOROVOD_WITHOUT_MXNET": "1",
    "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 refuses Gloo's older one
    "CXXFLAGS": "-include cstdint -include stdexcept -include string",  # GCC 13's other headers no longer bring these
}


def is_built() -> bool:
    """Horovod itself refuses a torch other than the one that it was compiled against."""
    try:
        import horovod.torch as hvd
    except Exception:
        return False
    return hasattr(hvd, "init")


def build_horovod(*, cuda: bool = False) -> Path:
    """Compile Horovod for the installed torch, unless that was done before, and install it.

    Args:
        cuda: Build with CUDA and NCCL.

    Returns:
        The wheel, which other hosts of the same kind can install.
    """
    if not find_spec("petastorm"):
        raise MedcodeError('Horovod needs the `horovod` extra first: pip install ".[horovod]" in a clone.')
    variant = f"torch{metadata.version('torch')}-{sys.implementation.cache_tag}-{platform.machine()}"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "medcode-spark" / "horovod" / (variant + ("-nccl" if cuda else "-cpu"))
    if not any(folder.glob("*.whl")):
        _compile(folder, cuda)
    wheel = next(folder.glob("*.whl"))
    _pip(["install", "--no-deps", "--force-reinstall", str(wheel)], {}, folder / "install.log")
    return wheel


def _compile(folder: Path, cuda: bool) -> None:
    if missing := [tool for tool in ("g++", "cmake", "make") if not shutil.which(tool)]:
        raise MedcodeError(f"Building Horovod needs {', '.join(missing)}: `sudo apt-get install g++ cmake make`.")
    if cuda and not (shutil.which("nvcc") or os.environ.get("HOROVOD_CUDA_HOME")):
        raise MedcodeError("--cuda needs the CUDA toolkit and NCCL. Put nvcc on the PATH, or set HOROVOD_CUDA_HOME.")
    log.info("Compiling Horovod, which takes a few minutes (once)")
    folder.mkdir(parents=True, exist_ok=True)
    torch_release = tuple(int(part) for part in metadata.version("torch").split(".")[:2])
    standard = "c++20" if torch_release >= _FIRST_TORCH_ON_CPP20 else "c++17"
    with tempfile.TemporaryDirectory(dir=folder) as work:
        # Horovod fixes C++14, which torch's headers have outgrown. The compiler obeys the last -std that it is given.
        compiler = Path(work, "compiler")
        compiler.write_text(f'#!/bin/sh\nexec {shlex.quote(str(shutil.which("g++")))} "$@" -std={standard} -g0\n')
        compiler.chmod(0o700)
        options = _OPTIONS | {"CXX": str(compiler), "MAKEFLAGS": f"-j{min(os.cpu_count() or 1, 8)}"}
        if cuda:
            options["HOROVOD_GPU_OPERATIONS"] = "NCCL"
        arguments = ["wheel", "--no-build-isolation", "--no-deps", "--no-cache-dir", "--wheel-dir", work, _RELEASE]
        _pip(arguments, options, folder / "build.log")
        for wheel in Path(work).glob("*.whl"):
            wheel.rename(folder / wheel.name)


def _pip(arguments: list[str], variables: dict[str, str], record: Path) -> None:
    with open(record, "w") as output:
        command = [sys.executable, "-m", "pip", *arguments]
        failed = subprocess.run(command, env=os.environ | variables, stdout=output, stderr=output).returncode
    if failed:
        raise MedcodeError(
            f"`pip {arguments[0]}` failed for Horovod. Its output is in {record}; --engine torch needs no build."
        )
