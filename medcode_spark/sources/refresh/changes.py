"""Compares an export's notes, stays and bills with those that are stored. It reads no note text."""

from collections.abc import Callable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medcode_spark.lakehouse.schema import record_hash
from medcode_spark.sources.refresh.records import (
    BILL,
    BILL_KINDS,
    NOTE_KINDS,
    sent_bills,
    sent_codes,
    sent_stays,
    with_ownership,
)
from medcode_spark.sources.staging import Export

_KEY = ["kind", "id", "system"]
# One side of a change. A kind of record leaves null what it does not have.
_SIDE = {
    "version": "long",  # a hash of the content; null for a retracted note and an empty bill
    "details": "long",  # a hash of the rest, whose change makes no new version
    "encounter_id": "string",
    "patient_id": "string",
    "source": "string",
    "updated_at": "timestamp_ntz",
    "written_at": "timestamp_ntz",
    "category": "string",
    "text_hash": "string",
    "blank": "boolean",
    "null_word": "boolean",  # a bill's code is spelt NULL or the like
    "withdraws": "boolean",  # a row names a code that is to leave the bill
    "file": "string",
    "line": "long",
}


def find_changes(export: Export, read: Callable[[str], DataFrame]) -> DataFrame:
    """A row for each record that differs, with its `kind` (note, encounter or bill), `id` and, for a bill, `system`.

    A stored record from before format 4 always differs, since it gains a source.

    `sent` is null for a record that a complete export lacks, and `stored` for one that the tables lack. `past` has
    the `versions` that this source has replaced or removed, and the latest `updated_at` among them.
    """
    source = export.source
    pairs = _paired("encounter", *_stays(export, read("encounters")), complete=False)
    if export.has(*NOTE_KINDS) or "notes" in source.complete:
        pairs = pairs.union(_paired("note", *_notes(export, read("notes")), complete="notes" in source.complete))
    if export.has(*BILL_KINDS) or "billed_codes" in source.complete:
        sides = _bills(export, read("billed_codes"), read("encounters"))
        pairs = pairs.union(_paired("bill", *sides, complete="billed_codes" in source.complete))
    differs = F.expr(
        "NOT sent.version <=> stored.version OR sent.details != stored.details OR (kind = 'note' AND stored IS NULL) "
        "OR (stored IS NOT NULL AND stored.source IS NULL)"
    )
    lacking_own = F.col("stored.source") == source.name
    changes = pairs.where(F.when(F.col("sent").isNull(), lacking_own).otherwise(differs))
    past = (
        read("superseded")
        .where(F.col("source") == source.name)
        .groupBy("record")
        .agg(
            F.struct(F.collect_set("version").alias("versions"), F.max("updated_at").alias("updated_at")).alias("past")
        )
    )
    return changes.withColumn("record", record_hash(*map(F.col, _KEY))).join(past, "record", "left")


def _paired(kind: str, sent: DataFrame, stored: DataFrame, *, complete: bool) -> DataFrame:
    def side(rows: DataFrame, name: str) -> DataFrame:
        fields = [
            (F.col(field) if field in rows.columns else F.lit(None)).cast(sql_type).alias(field)
            for field, sql_type in _SIDE.items()
        ]
        return rows.select(*keys, F.struct(*fields).alias(name))

    keys = ["id", "system"] if kind == "bill" else ["id"]
    pairs = side(sent, "sent").join(side(stored, "stored"), keys, "full" if complete else "left")
    system = F.col("system") if kind == "bill" else F.lit(None).cast("string")
    return pairs.select(F.lit(kind).alias("kind"), "id", system.alias("system"), "sent", "stored")


def _notes(export: Export, stored: DataFrame) -> tuple[DataFrame, DataFrame]:
    # A note on a stay follows the stay's patient, so a new id for them is no new version of it.
    filed_under = F.coalesce("encounter_id", "patient_id")
    columns = {
        "id": F.col("note_id"),
        "version": F.when(
            F.col("text_hash").isNotNull(), F.xxhash64(filed_under, "category", "written_at", "text_hash")
        ),
        "details": F.xxhash64("encounter_id", "patient_id", "updated_at"),
        "blank": F.col("text_length") == 0,
    }
    sent = export.of_kind(*NOTE_KINDS).withColumnRenamed("at", "written_at")
    return sent.withColumns(columns), stored.withColumns(columns)


def _stays(export: Export, stored: DataFrame) -> tuple[DataFrame, DataFrame]:
    """A stay's version is its patient."""
    columns = {"id": F.col("encounter_id"), "version": F.xxhash64("patient_id")}
    dates = F.when(F.col("listing").isNotNull(), F.xxhash64("listing.at", "listing.until"))
    sent = sent_stays(export).where("patient_id IS NOT NULL").select("*", "place.*", dates.alias("details"))
    return sent.withColumns(columns), stored.withColumns(columns | {"details": F.xxhash64("started_at", "ended_at")})


def _bills(export: Export, stored: DataFrame, encounters: DataFrame) -> tuple[DataFrame, DataFrame]:
    """Of the stored codes, only this source's count."""

    def hashes() -> list[Column]:
        return [
            F.bit_xor(F.xxhash64("code")).alias("version"),
            F.bit_xor(F.xxhash64("code", "rank", "poa")).alias("details"),
        ]

    name = export.source.name
    rows = sent_bills(export).groupBy(BILL)
    sent = rows.agg(
        F.min(F.struct("file", "line")).alias("place"),
        F.max(F.col("written").isNotNull()).alias("null_word"),
        F.max("withdraws").alias("withdraws"),
    )
    sent = sent.join(sent_codes(export).groupBy(BILL).agg(*hashes()), BILL, "left").select("*", "place.*")
    own = with_ownership(stored, export, encounters).where(F.col("own") | F.array_contains("other_sources", name))
    own = own.groupBy(BILL).agg(*hashes(), F.max(F.when(F.col("source").isNotNull(), name)).alias("source"))
    columns = {"id": F.col("encounter_id"), "blank": F.col("version").isNull()}
    return sent.withColumns(columns), own.withColumns(columns)
