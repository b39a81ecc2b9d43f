"""Decides what to code by comparing hashes. It reads no note text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medcode_spark.lakehouse.schema import bucket_of


class Part(NamedTuple):
    """A range of buckets that is coded in one commit."""

    first: int
    last: int
    chars: int

    @property
    def holds(self) -> Column:
        return F.col("bucket").between(self.first, self.last)


def pending_encounters(
    encounters: DataFrame, notes: DataFrame, current: DataFrame, *, readable: Column, backfill_to: str | None
) -> DataFrame:
    """New, changed and failed encounters; with `backfill_to`, also those that another model coded.

    `input_hash` covers all of an encounter's notes, whichever of them a model reads, so that a new
    champion leaves settled encounters alone. `chars` counts the `readable` ones.
    """
    inputs = notes.groupBy("encounter_id").agg(
        F.bit_xor(F.xxhash64("note_id", "category", "written_at", "text_hash")).alias("notes_hash"),
        F.sum(F.when(readable, F.col("text_length"))).alias("chars"),
    )
    earlier = current.selectExpr("encounter_id", "input_hash AS coded_hash", "status", "model_digest", "revision")
    due = F.expr("NOT input_hash <=> coded_hash OR status = 'failed'")
    if backfill_to:
        due |= F.col("model_digest") != backfill_to
    return (
        encounters.join(inputs, "encounter_id", "left")
        .withColumn("input_hash", F.lower(F.lpad(F.hex(F.xxhash64("patient_id", "notes_hash")), 16, "0")))
        .join(earlier, "encounter_id", "left")
        .where(due)
        .select(
            *("encounter_id", "patient_id", "input_hash", bucket_of(F.col("encounter_id")).alias("bucket")),
            F.expr("coalesce(revision, 0) + 1").alias("revision"),
            F.expr("coalesce(chars, 0)").alias("chars"),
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
