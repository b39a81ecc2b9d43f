"""Decides what to code by comparing hashes. It reads no note text."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medcode_spark.codes.releases import Calendar
from medcode_spark.lakehouse.cases import is_readable
from medcode_spark.lakehouse.facts import FACTS
from medcode_spark.lakehouse.schema import bucket_of


class Part(NamedTuple):
    """A range of buckets that is coded in one commit."""

    first: int
    last: int
    chars: int

    @property
    def holds(self) -> Column:
        return F.col("bucket").between(self.first, self.last)


def with_inputs(
    encounters: DataFrame, notes: DataFrame, categories: Sequence[str] | None, calendar: Calendar
) -> DataFrame:
    """Adds `input_hash`, `discharged_on` and `chars`, which counts the notes that the model reads.

    The hash covers all of an encounter's notes, so that a new champion leaves settled encounters alone, and the
    releases in force on its date, so that its flags never go stale.
    """
    inputs = notes.groupBy("encounter_id").agg(
        F.bit_xor(F.xxhash64("note_id", "category", "written_at", "text_hash")).alias("notes_hash"),
        F.sum(F.when(is_readable(categories), F.col("text_length"))).alias("chars"),
    )
    day, releases = F.to_date(F.coalesce("ended_at", "started_at")), F.lit(calendar.key(None)).cast("string")
    for change in reversed(calendar.changes()):
        releases = F.when(day < change, calendar.key(change - timedelta(days=1))).otherwise(releases)
    return encounters.join(inputs, "encounter_id", "left").withColumns(
        {
            "input_hash": F.lower(F.lpad(F.hex(F.xxhash64("patient_id", "notes_hash", releases)), 16, "0")),
            "discharged_on": day,
            "chars": F.expr("coalesce(chars, 0)"),
        }
    )


def pending_encounters(
    inputs: DataFrame, current: DataFrame, digest: str, *, backfill: bool, retry_unreadable: bool
) -> DataFrame:
    """New, changed and failed encounters, and those that another model could not read or, in a backfill, coded.

    A result from before the guidelines has no `facts_hash`. It stands until a backfill, as another model's does.
    """
    hashes = ("input_hash AS coded_hash", "facts_hash AS coded_facts")
    earlier = current.selectExpr("encounter_id", *hashes, "status", "model_digest", "revision")
    by_another, unreadable = F.col("model_digest") != digest, F.col("status") == "unreadable"
    due = F.expr("NOT input_hash <=> coded_hash OR facts_hash != coded_facts OR status = 'failed'")
    due |= (unreadable & (by_another | F.lit(retry_unreadable))) | (
        (by_another | F.isnull("coded_facts")) & F.lit(backfill)
    )
    return (
        inputs.join(earlier, "encounter_id", "left")
        .where(due)
        .select(
            *("encounter_id", "patient_id", "input_hash", "facts_hash", *FACTS, "chars"),
            bucket_of(F.col("encounter_id")).alias("bucket"),
            F.expr("coalesce(revision, 0) + 1").alias("revision"),
        )
    )


def split_into_parts(chars_by_bucket: Mapping[int, int], part_chars: int) -> Iterator[Part]:
    buckets: Sequence[int] = sorted(chars_by_bucket)
    first, chars = None, 0
    for bucket in buckets:
        first = bucket if first is None else first
        chars += chars_by_bucket[bucket]
        if chars >= part_chars or bucket == buckets[-1]:
            yield Part(first, bucket, chars)
            first, chars = None, 0
