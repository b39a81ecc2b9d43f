"""On small tables, Spark spends most of its time compiling and re-planning queries. This turns both off."""

from contextlib import AbstractContextManager

from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Tables

_SMALL_BYTES = 2 << 20
_SETTINGS = {
    "spark.sql.codegen.wholeStage": False,
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.adaptive.enabled": False,
    "spark.sql.shuffle.partitions": 1,
    "spark.sql.autoBroadcastJoinThreshold": -1,
}


def tuned_for_size(tables: Tables, input_bytes: int = 0) -> AbstractContextManager[None]:
    """Changes the session's settings only if the job's input and the stored notes and codes are all small."""
    size = input_bytes
    for name in ("notes", "billed_codes") if tables.lakehouse.exists() else ():
        if size < _SMALL_BYTES:
            size += tables.spark.sql(f"DESCRIBE DETAIL {tables.lakehouse.sql_name(name)}").collect()[0].sizeInBytes
    return session_settings(tables.spark, _SETTINGS if size < _SMALL_BYTES else {})
