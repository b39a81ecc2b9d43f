"""Removes rows from the tables and from their old files, with no id in Delta's log."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medcode_spark.lakehouse.tables import Tables, retry_on_conflict
from medcode_spark.lakehouse.upkeep import vacuum


def erased_digest(kind: str, *columns: str) -> Column:
    """All that `erased` keeps of a `patient`, an `encounter` or a `note`: a hash of its id, or of these columns."""
    return F.sha2(F.concat(F.lit(f"{kind} "), *(columns or [f"{kind}_id"])), 256)


def erased_note_digest() -> Column:
    """Only a note with no encounter needs one. Its text counts too, since another source may use the same id."""
    return F.when(F.col("encounter_id").isNull(), erased_digest("note", "note_id", "text_hash"))


def tombstone(tables: Tables, rows: DataFrame) -> None:
    """Keeps later ingests from loading the records whose `digest` and `source` are in these rows."""
    new = rows.where("digest IS NOT NULL").dropDuplicates(["digest"]).join(tables.read("erased"), "digest", "anti")
    if not new.isEmpty():
        tables.append("erased", new.withColumn("erased_at", F.current_timestamp()))


def delete(tables: Tables, table: str, ids: DataFrame) -> None:
    """Deletes by the one column of `ids`. A DELETE would put its predicate, and so the ids, into the log."""
    (column,) = ids.columns
    retry_on_conflict(lambda: tables.merge(table, ids, f"ON stored.{column} = new.{column} WHEN MATCHED THEN DELETE"))


def purge(tables: Tables, table: str) -> None:
    """Deletes every file but the current ones. Nothing else may be writing."""
    name = tables.lakehouse.sql_name(table)
    if "deletionVectors" in tables.spark.sql(f"DESCRIBE DETAIL {name}").collect()[0].tableFeatures:
        tables.commit_sql(f"REORG TABLE {name} APPLY (PURGE)")  # or a deleted row would only be masked
    vacuum(tables, table, at_once=True)
