"""Python environments that have this one's dependencies but not its link to the checkout."""

import shutil
import sys
import sysconfig
import venv
from pathlib import Path

from tests.support.lakehouse import REPOSITORY, run


def bare_environment(folder):
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib"))
    (folder / packages.relative_to(sys.prefix) / "dependencies.pth").write_text(str(packages))
    return folder / "bin/python"


def copy_sources(folder):
    shutil.copytree(
        REPOSITORY / "medcode_spark", folder / "medcode_spark", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, folder)
    return folder


def build_wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, copy_sources(folder / "source"))
    return next(folder.glob("*.whl"))
