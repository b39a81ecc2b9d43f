"""Delta's JARs, which its wheel lacks. They are fetched once and kept in the Python environment."""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from medcode_spark.errors import MedcodeError
from medcode_spark.progress import log

_INSTALL_JAVA = "`sudo apt-get install openjdk-17-jre-headless` (macOS: `brew install openjdk@17`)"


def require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(os.path.join(home, "bin", "java") if home else "java"):
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise MedcodeError(f"Spark needs Java 17, and there is none {where}. Install it with {_INSTALL_JAVA}.")


def delta_jars(*, download: bool) -> list[Path]:
    coordinate = _delta_coordinate()
    root = Path(os.environ.get("MEDCODE_JARS") or Path(sys.prefix, "share", "medcode-spark"))
    folder = root / coordinate.partition(":")[2].replace(":", "-")
    if not folder.is_dir():
        if not download:
            raise MedcodeError("Delta's JARs are not installed. Run `medcode setup` once, with a network.")
        _fetch(coordinate, folder)
    return sorted(folder.glob("*.jar"))


def _delta_coordinate() -> str:
    major, minor = metadata.version("pyspark").split(".")[:2]
    artifact = "delta-spark_2.12" if major == "3" else f"delta-spark_{major}.{minor}_2.13"
    return f"io.delta:{artifact}:{metadata.version('delta-spark')}"


def _fetch(coordinate: str, folder: Path) -> None:
    """Spark's own resolver does the work, so it follows the site's `spark.jars.ivySettings`."""
    from pyspark.find_spark_home import _find_spark_home

    require_java()
    log.info("Fetching Delta's JARs (once)")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        workspace = tempfile.TemporaryDirectory(dir=folder.parent)
    except OSError:
        raise MedcodeError(f"Cannot write to {folder.parent}. Set MEDCODE_JARS to a folder of your own.") from None
    with workspace as work:
        script, kept = Path(work, "nothing.py"), Path(work, "kept")
        script.touch()
        submit = [f"{_find_spark_home()}/bin/spark-submit", "--master", "local", "--packages", coordinate]
        result = subprocess.run(
            [*submit, "--conf", f"spark.jars.ivy={work}", script],
            env={**os.environ, "PYSPARK_PYTHON": sys.executable},
            capture_output=True,
        )
        if result.returncode:
            raise MedcodeError(
                f"Could not fetch {coordinate}. It needs Java 17 or later and a Maven repository. Without one, "
                f"run `medcode setup` on another machine and copy its folder {folder.name} into {folder.parent}."
            )
        kept.mkdir()
        for jar in Path(work, "jars").iterdir():
            if jar.name.startswith(("io.delta", "io.unitycatalog")):  # Spark already has the others
                jar.rename(kept / jar.name)
        if not folder.is_dir():
            kept.rename(folder)
