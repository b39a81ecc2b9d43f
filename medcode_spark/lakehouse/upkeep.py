"""Deletes the files that merges and compaction have replaced, once no table version can reach them."""

import time

from medcode_spark.lakehouse.schema import TABLES
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.progress import log

_SECONDS_BETWEEN_SWEEPS = 7 * 24 * 3600
# By default Spark lists the files in 10,000 tasks.
_FEW_TASKS = {"spark.sql.sources.parallelPartitionDiscovery.parallelism": 8}
_NO_GRACE = {"spark.databricks.delta.retentionDurationCheck.enabled": False}


def sweep_if_due(tables: Tables) -> None:
    """Once a week. Each table's own `delta.deletedFileRetentionDuration` says what is old enough."""
    record = tables.lakehouse.files / "upkeep.json"
    if record.exists():
        if time.time() - record.read_json()["swept_at"] < _SECONDS_BETWEEN_SWEEPS:
            return
        log.info("Deleting files that no table version uses")
        for name in filter(tables.has, TABLES):
            vacuum(tables, name)
    record.write_json({"swept_at": time.time()})


def vacuum(tables: Tables, name: str, *, at_once: bool = False) -> None:
    with session_settings(tables.spark, _FEW_TASKS | (_NO_GRACE if at_once else {})):
        retention = "RETAIN 0 HOURS" if at_once else ""
        tables.commit_sql(f"VACUUM {tables.lakehouse.sql_name(name)} {retention}")
