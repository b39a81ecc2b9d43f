"""Brings part of a table in line with an export, in at most one commit, and in none if nothing differs."""

import math
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.lakehouse.schema import TABLES
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Tables, retry_on_conflict

OUTCOMES = ("added", "updated", "unchanged", "removed")
_CHARS_A_FILE = 256_000_000
# A row group is the least that a task can read, and a writer holds one in memory.
_ROW_GROUPS = {"parquet.block.size": 16 << 20}


@dataclass(frozen=True)
class Update:
    table: str
    wanted: DataFrame
    """Rows with the same key must be equal."""
    scope: DataFrame
    """Picks, by its columns, the stored rows that the export speaks for."""

    @property
    def keys(self) -> list[str]:
        return list(TABLES[self.table].keys)


def apply_update(tables: Tables, update: Update) -> dict[str, int]:
    """Returns how many rows had each of `OUTCOMES`."""
    size = F.sum("text_length") if "text" in update.wanted.columns else F.lit(0)
    groups = _compare(tables, update).groupBy("outcome").agg(F.count("*"), size).collect()
    counts = dict.fromkeys(OUTCOMES, 0) | {outcome: count for outcome, count, _ in groups}
    with session_settings(tables.spark, _ROW_GROUPS):
        if counts["updated"] or counts["removed"] or counts.get("claimed"):
            retry_on_conflict(lambda: _merge(tables, update))
        elif counts["added"]:
            chars = next(chars for outcome, _, chars in groups if outcome == "added")
            retry_on_conflict(lambda: _add(tables, update, files=math.ceil(chars / _CHARS_A_FILE)))
    counts["unchanged"] += counts.pop("claimed", 0)
    return counts


def _compare(tables: Tables, update: Update) -> DataFrame:
    """The wanted and the removed rows, each with its outcome. Text is compared by its hash.

    A row from before format 4 that gains only its source is `claimed`.
    """
    compared = [column for column in update.wanted.columns if column not in ("text", "source")]
    source = F.col("source") if "source" in update.wanted.columns else F.lit("")
    stored = tables.read(update.table).join(update.scope, update.scope.columns, "semi")
    before = stored.select(*update.keys, F.struct(*compared).alias("before"), source.alias("stored_source"))
    after = update.wanted.dropDuplicates(update.keys).withColumn("after", F.struct(*compared))
    outcome = F.expr(
        "CASE WHEN before IS NULL THEN 'added' WHEN after IS NULL THEN 'removed' "
        "WHEN NOT before <=> after THEN 'updated' WHEN stored_source IS NULL THEN 'claimed' ELSE 'unchanged' END"
    )
    return after.join(before, update.keys, "full").select(*update.wanted.columns, outcome.alias("outcome"))


def _add(tables: Tables, update: Update, files: int) -> None:
    """Cheaper than a merge. It reads the table, so Delta still stops two jobs from adding the same rows."""
    rows = update.wanted.join(tables.read(update.table).select(update.keys), update.keys, "anti")
    if "bucket" in rows.columns:
        rows = rows.repartitionByRange(max(files, 1), "bucket").dropDuplicates(["bucket", *update.keys])
        rows = rows.sortWithinPartitions("bucket", "encounter_id")
    else:
        rows = rows.dropDuplicates(update.keys)
    tables.append(update.table, rows)


def _merge(tables: Tables, update: Update) -> None:
    columns = update.wanted.columns
    tables.merge(
        update.table,
        _compare(tables, update).where("outcome != 'unchanged'"),
        f"""ON {" AND ".join(f"stored.{key} = new.{key}" for key in update.keys)}
        WHEN MATCHED AND new.outcome = 'removed' THEN DELETE
        WHEN MATCHED THEN UPDATE SET {", ".join(f"{column} = new.{column}" for column in columns)}
        WHEN NOT MATCHED AND new.outcome != 'removed'
        THEN INSERT ({", ".join(columns)}) VALUES ({", ".join(f"new.{column}" for column in columns)})""",
    )
