"""A Spark session for the command line. Library callers bring their own."""

import atexit
import logging
import os
import shlex
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import psutil
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.jars import delta_jars, require_java
from medcode_spark.progress import log
from medcode_spark.storage import Location, claim_scratch, host_cache

DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
# Set by spark-submit, Spark Connect and Databricks, where the platform configures the session.
_PLATFORM_VARIABLES = ("PYSPARK_GATEWAY_PORT", "SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION")
# By default the optimising compiler spends a core on the query planner. These keep it to the loops over data.
_JVM_OPTIONS = (
    "-XX:+UseParallelGC -XX:Tier4InvocationThreshold=100000 -XX:Tier4MinInvocationThreshold=20000 "
    "-XX:Tier4CompileThreshold=300000 -XX:Tier4BackEdgeThreshold=400000 -XX:MaxInlineLevel=6 -XX:FreqInlineSize=150"
)
# For a session and a key: its own value, then those of the jobs that are running.
_overrides: dict[tuple[int, str], list[str | None]] = {}
_overrides_lock = threading.Lock()


def get_session(*, download: bool = True) -> SparkSession:
    """Get the platform's Spark session, or start a quiet local one with Delta that listens on loopback alone.

    Args:
        download: Whether Delta's JAR files may be downloaded if they are missing.

    Returns:
        The active session.
    """
    if active := SparkSession.getActiveSession():
        return active
    if any(name in os.environ for name in _PLATFORM_VARIABLES):
        return SparkSession.builder.getOrCreate()
    require_java()
    settings = local_settings(download=download)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    log.info("Starting Spark")
    # Spark's logs can quote the rows that it failed on.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    try:
        with _children_write_to(os.environ.get("MEDCODE_SPARK_LOG", os.devnull)):
            return SparkSession.builder.config(map=dict(settings)).getOrCreate()
    except PySparkException:
        raise MedcodeError(
            "Spark did not start. It needs Java 17 or 21; set MEDCODE_SPARK_LOG=FILE to see its log."
        ) from None


def local_settings(*, download: bool = True) -> dict[str, str]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory_mb = max(1024, min(1024 * (cores + 1), psutil.virtual_memory().total >> 22))
    spill = claim_scratch(Location.of(host_cache() / "spark"))  # shuffle files hold note text
    atexit.register(spill.remove)
    return {
        **DELTA_SETTINGS,
        "spark.app.name": "medcode",
        "spark.master": f"local[{cores}]",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, delta_jars(download=download))),
        "spark.driver.memory": f"{memory_mb}m",
        "spark.driver.extraJavaOptions": _JVM_OPTIONS,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.local.dir": spill.uri,
        "spark.sql.warehouse.dir": (spill / "warehouse").uri,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.parquet.columnarReaderBatchSize": "1024",  # rows are whole notes
        "spark.sql.shuffle.partitions": str(cores),
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        **_user_settings(),
    }


@contextmanager
def session_settings(spark: SparkSession, settings: Mapping[str, object]) -> Iterator[None]:
    """Tunes the caller's session for one job. Serverless compute refuses most settings, and tunes itself.

    Jobs in several threads may share a session, so a setting gets its own value back when the last of them ends.
    """
    changed: list[tuple[str, str]] = []
    try:
        with _overrides_lock:
            for key, value in settings.items():
                with suppress(PySparkException):
                    before = spark.conf.get(key, None)
                    spark.conf.set(key, str(value))
                    _overrides.setdefault((id(spark), key), [before]).append(str(value))
                    changed.append((key, str(value)))
        yield
    finally:
        with _overrides_lock:
            for key, text in changed:
                _end_override(spark, key, text)


def _end_override(spark: SparkSession, key: str, value: str) -> None:
    values = _overrides[id(spark), key]
    del values[values.index(value, 1)]
    if values[-1] is None:
        spark.conf.unset(key)
    else:
        spark.conf.set(key, values[-1])
    if len(values) == 1:
        del _overrides[id(spark), key]


def _user_settings() -> dict[str, str]:
    pairs = [pair.partition("=") for pair in shlex.split(os.environ.get("MEDCODE_SPARK_CONF", ""))]
    if not all(equals for _, equals, _ in pairs):
        raise MedcodeError("MEDCODE_SPARK_CONF must be KEY=VALUE pairs with spaces between them.")
    return {key: value for key, _, value in pairs}


@contextmanager
def _children_write_to(path: str) -> Iterator[None]:
    """The JVM keeps the standard streams that it starts with, so ours stay free of its output."""
    sys.stdout.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    target = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        for stream in saved:
            os.dup2(target, stream)
        yield
    finally:
        os.close(target)
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)
