"""Reads a whole source into staged rows, and checks them, before any table is touched."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from medcode_spark.errors import InputError
from medcode_spark.sources.rows import SCHEMA, Source, SourceFile, SourceTable, located, record_batches
from medcode_spark.storage import Location

STAGED_TYPE = from_arrow_schema(SCHEMA, prefer_timestamp_ntz=True)
# What makes two rows of a kind the same record, and what they must then agree on.
_IDENTITY = """CASE
    WHEN kind IN ('note', 'marked_as_error') THEN array('note', note_id)
    WHEN kind IN ('encounter', 'split', 'subset') THEN array(kind, encounter_id)
    WHEN kind = 'patient' THEN array(kind, patient_id)
    WHEN kind IN ('code', 'title', 'mention') THEN array(kind, encounter_id, note_id, system, code, to_json(spans))
    ELSE array(kind, file, problem) END"""
_CONTENT = """CASE WHEN kind IN ('note', 'marked_as_error', 'encounter', 'split', 'subset', 'patient', 'title') THEN
    xxhash64(to_json(struct(kind, encounter_id, patient_id, category, at, until, text_hash, title, split, sex))) END"""
_LOADED_KINDS = ("note", "encounter", "patient", "code", "title", "mention", "split", "subset")


def stage(spark: SparkSession, source: Source, folder: Location) -> DataFrame:
    """One task a file: a gzip file, or one with line breaks inside its fields, cannot be split."""
    files = [file for file in source.files if isinstance(file, SourceFile)]

    def read(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for index in batch["id"].to_pylist():
                yield from record_batches(files[index])

    rows = spark.range(len(files), numPartitions=len(files) or 1).mapInArrow(read, STAGED_TYPE)
    for table in source.files:
        if isinstance(table, SourceTable):
            rows = rows.union(table.rows(spark).withColumn("file", F.lit(table.name)))
    rows.write.option("parquet.block.size", 32 << 20).parquet((folder / "rows").uri)
    return spark.read.schema(STAGED_TYPE).parquet((folder / "rows").glob_escaped)


def account_for_rows(staged: DataFrame, source: Source) -> dict[str, dict[str, int]]:
    """For each file: its `rows`, and how many were `loaded` or set aside for each reason.

    Raises if a file is bad, or if two rows give different versions of one record.
    """
    place = F.struct("file", "line", "kind")
    records = (
        staged.where("kind != 'public_title'")
        .groupBy(F.expr(_IDENTITY))
        .agg(
            F.min(place).alias("first"),
            F.max(place).alias("last"),
            F.count("*").alias("rows"),
            F.max("problem").alias("problem"),
            (F.min(F.expr(_CONTENT)) != F.max(F.expr(_CONTENT))).alias("differ"),
        )
    )
    groups = records.groupBy("first.file", "first.kind").agg(
        F.count("*").alias("records"),
        F.sum("rows").alias("rows"),
        F.min("problem").alias("problem"),
        F.min(F.when(F.col("differ"), F.struct("first", "last"))).alias("clash"),
    )
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for group in sorted(groups.collect(), key=lambda group: (group.problem is None, group.file, group.kind)):
        if group.problem:
            raise InputError(group.problem)
        if group.clash:
            first, last = group.clash
            raise InputError(
                f"{located(first.file, first.line)} and {located(last.file, last.line)} have the same id "
                "but differ. Keep only the current row."
            )
        counts[group.file]["rows"] += group.rows
        if group.kind in _LOADED_KINDS:
            counts[group.file] += Counter(loaded=group.records, duplicate=group.rows - group.records)
        else:
            counts[group.file][group.kind] += group.rows
    return {file.name: {"rows": 0, "loaded": 0, **counts[file.name]} for file in source.files}
