"""Reads a whole source into staged rows, and checks them, before any table is touched."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from medcode_spark.errors import InputError
from medcode_spark.sources.rows import SCHEMA, Source, record_batches
from medcode_spark.storage import Location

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
    files = source.files

    def read(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for index in batch["id"].to_pylist():
                yield from record_batches(files[index])

    schema = from_arrow_schema(SCHEMA, prefer_timestamp_ntz=True)
    rows = spark.range(len(files), numPartitions=len(files)).mapInArrow(read, schema)
    rows.write.option("parquet.block.size", 32 << 20).parquet((folder / "rows").uri)
    return spark.read.schema(schema).parquet((folder / "rows").glob_escaped)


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
                f"{first.file}, line {first.line} and {last.file}, line {last.line} have the same id "
                "but differ. Keep only the current row."
            )
        counts[group.file]["rows"] += group.rows
        if group.kind in _LOADED_KINDS:
            counts[group.file] += Counter(loaded=group.records, duplicate=group.rows - group.records)
        else:
            counts[group.file][group.kind] += group.rows
    return {file.name: {"rows": 0, "loaded": 0, **counts[file.name]} for file in source.files}
