"""Removes rows from the tables and from their old files, with no id in Delta's log."""

import uuid

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.lakehouse.schema import tombstone
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.lakehouse.upkeep import vacuum


def bury(tables: Tables, rows: DataFrame, kind: str) -> None:
    """Keeps later ingests from loading these rows' patients or encounters."""
    new = rows.select(tombstone(kind).alias("digest")).distinct().join(tables.read("erased"), "digest", "anti")
    if not new.isEmpty():
        tables.append("erased", new.withColumn("erased_at", F.current_timestamp()))


def delete(tables: Tables, table: str, ids: DataFrame) -> None:
    """By the one column of `ids`. A DELETE would put its predicate, and so the ids, into the log."""
    view, (column,) = f"medcode_erased_{uuid.uuid4().hex}", ids.columns
    ids.createTempView(view)
    try:
        tables.commit_sql(
            f"MERGE INTO {tables.lakehouse.sql_name(table)} AS stored USING {view} AS gone "
            f"ON stored.{column} = gone.{column} WHEN MATCHED THEN DELETE"
        )
    finally:
        tables.spark.catalog.dropTempView(view)


def purge(tables: Tables, table: str) -> None:
    """Deletes every file but the current ones. Nothing else may be writing."""
    name = tables.lakehouse.sql_name(table)
    if "deletionVectors" in tables.spark.sql(f"DESCRIBE DETAIL {name}").collect()[0].tableFeatures:
        tables.commit_sql(f"REORG TABLE {name} APPLY (PURGE)")  # or a deleted row would only be masked
    vacuum(tables, table, at_once=True)
