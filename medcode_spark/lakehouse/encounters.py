"""Joins encounters with their notes, in tasks of a suitable size."""

import math
from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from medcode_spark.lakehouse.cases import is_readable
from medcode_spark.records import MAX_ENCOUNTER_CHARS

_LEAST_CHARS_A_TASK, _MOST_CHARS_A_TASK = 200_000, 64_000_000

# Spark's default of 10,000 rows a batch suits numbers, not whole hospital stays.
ARROW_BATCH_LIMITS = {
    "spark.sql.execution.arrow.maxRecordsPerBatch": 256,
    "spark.sql.execution.arrow.maxBytesPerBatch": 8_000_000,
}


def readable_notes(notes: DataFrame, categories: Sequence[str] | None) -> DataFrame:
    """Without `patient_id`: the encounter's is the one that counts."""
    return notes.where(is_readable(categories) & F.col("encounter_id").isNotNull()).drop("patient_id", "bucket")


def with_lengths(encounters: DataFrame, notes: DataFrame, categories: Sequence[str] | None) -> DataFrame:
    """The encounters that have text and are within the limit, with their `chars`. Reads no note text."""
    lengths = readable_notes(notes, categories).groupBy("encounter_id").agg(F.sum("text_length").alias("chars"))
    return encounters.join(lengths.where(F.col("chars") <= MAX_ENCOUNTER_CHARS), "encounter_id")


def with_notes(encounters: DataFrame, notes: DataFrame, categories: Sequence[str] | None, tasks: int) -> DataFrame:
    """The encounters that have text, in `tasks` partitions, with `note_ids` and `texts` in reading order.

    That order is by time, then by id, with shorter ids first so that 9 comes before 10.
    """
    note = F.struct("written_at", F.length("note_id"), "note_id", "text")
    ordered = (
        readable_notes(notes, categories)
        .join(F.broadcast(encounters), "encounter_id")  # so that only wanted text is shuffled, and once
        .select(*encounters.columns, note.alias("note"))
        .repartition(tasks, "encounter_id")
        .groupBy(*encounters.columns)
        .agg(F.sort_array(F.collect_list("note")).alias("notes"))
    )
    return ordered.withColumns({"note_ids": F.col("notes.note_id"), "texts": F.col("notes.text")}).drop("notes")


def task_count(spark: SparkSession, chars: int) -> int:
    """Whole waves of tasks of about equal size, or fewer tasks than one wave for a small job."""
    setting = spark.conf.get("spark.sql.shuffle.partitions") or ""
    wave = int(setting) if setting.isdigit() else 200
    return max(1, min(chars // _LEAST_CHARS_A_TASK, wave * math.ceil(chars / _MOST_CHARS_A_TASK / wave)))
