"""Reads a whole source into staged rows, and counts them, before any table is touched."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import located
from medcode_spark.sources.note_parts import join_parts
from medcode_spark.sources.rows import SCHEMA, Source, SourceFile, SourceTable, record_batches
from medcode_spark.storage import Location

STAGED_TYPE = from_arrow_schema(SCHEMA, prefer_timestamp_ntz=True)
_LOADED_KINDS = ("note", "encounter", "patient", "code", "title", "mention", "split", "subset", "merge")
# What makes two rows of a kind the same record, and what they must then agree on.
_IDENTITY = """CASE
    WHEN kind IN ('note', 'marked_as_error') THEN array('note', note_id)
    WHEN kind IN ('encounter', 'split', 'subset') THEN array(kind, encounter_id)
    WHEN kind = 'patient' THEN array(kind, patient_id)
    WHEN kind = 'merge' THEN array(kind, former_id)
    WHEN kind IN ('code', 'title', 'mention') THEN array(kind, encounter_id, note_id, system, code, to_json(spans))
    ELSE array(kind, file, problem) END"""
_CONTENT = """CASE WHEN kind IN ('note', 'encounter', 'split', 'subset', 'patient', 'title', 'merge') THEN
    xxhash64(to_json(struct(encounter_id, patient_id, category, at, until, text_hash, title, split, sex,
                            encounter_class, service, payer, discharge_status)))
    WHEN kind = 'marked_as_error' THEN 0 END"""
# Summed over the rows, so that neither their order nor the files' names and formats change the fingerprint.
# Split files are the user's choice, and no part of the export.
_ROW_HASH = """CAST(IF(kind IN ('split', 'subset'), 0, xxhash64(
    note_id, encounter_id, patient_id, former_id, category, at, until, updated_at, text_hash, system, code, rank, poa,
    sex, encounter_class, service, payer, discharge_status)) AS decimal(20))"""
# A time in the future is a mistake or a shifted date, and says nothing of the export's age.
_LATEST_TIME = """array_max(filter(array(at, until, updated_at),
    time -> kind != 'patient' AND time < localtimestamp() + INTERVAL 1 DAY))"""


@dataclass(frozen=True)
class Export:
    """A source's staged rows, and what one pass over them found."""

    source: Source
    rows: DataFrame
    files: dict[str, dict[str, int]]
    """For each file: its `rows`, and how many were `loaded` or set aside for each reason."""
    records: Counter[str]
    """How many there are of each kind."""
    has_subsets: bool
    files_without_text: frozenset[str]
    """Those that have notes but not one character."""
    files_without_codes: frozenset[str]
    """Those that list encounters' bills but not one code."""
    fingerprint: str
    ends_at: datetime | None
    """The latest time in any note or encounter."""

    def of_kind(self, *kinds: str) -> DataFrame:
        return self.rows.where(F.col("kind").isin(*kinds))

    def has(self, *kinds: str) -> bool:
        return any(self.records[kind] for kind in kinds)


def stage(spark: SparkSession, source: Source, folder: Location) -> DataFrame:
    """One task reads each file: a gzip file, or one with line breaks inside its fields, cannot be split."""
    files = [file for file in source.files if isinstance(file, SourceFile)]

    def read(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for index in batch["id"].to_pylist():
                yield from record_batches(files[index])

    rows = spark.range(len(files), numPartitions=len(files) or 1).mapInArrow(read, STAGED_TYPE)
    for table in source.files:
        if isinstance(table, SourceTable):
            rows = rows.union(table.rows(spark).withColumn("file", F.lit(table.name)))
    if source.split_notes:
        rows = join_parts(rows)
    for name, prefix in source.id_prefixes.items():
        for column in [name, "former_id"] if name == "patient_id" else [name]:
            rows = rows.withColumn(column, F.concat(F.lit(prefix), column))
    return written_out(rows, folder / "rows")


def written_out(staged: DataFrame, folder: Location) -> DataFrame:
    """The same rows, computed once. A writer holds a row group of notes in memory, so those are kept small."""
    staged.write.option("parquet.block.size", 32 << 20).parquet(folder.uri)
    return staged.sparkSession.read.schema(STAGED_TYPE).parquet(folder.glob_escaped)


def account_for_rows(staged: DataFrame, source: Source) -> Export:
    """Raises if a file is bad, or if two rows give different versions of one record and neither is the later."""
    groups = sorted(_by_file_and_kind(staged).collect(), key=lambda group: (group.file, group.kind))
    for group in groups:
        if group.problem:
            raise InputError(group.problem)
    if any(group.has_versions for group in groups):
        return account_for_rows(_mark_earlier_versions(staged), source)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for group in groups:
        if group.clash:
            first, last = group.clash
            raise InputError(
                f"{located(first.file, first.line)} and {located(last.file, last.line)} have the same id but differ. "
                "Keep only the current row or, for notes, map `updated_at` or `line`."
            )
        counts[group.file]["rows"] += group.rows
        if group.kind in _LOADED_KINDS:
            counts[group.file] += Counter(loaded=group.records, duplicate=group.rows - group.records)
        else:
            counts[group.file][group.kind] += group.rows
    with_codes = {group.file for group in groups if group.kind in ("code", "other_system", "problem_list", "erased")}
    return Export(
        source,
        rows=staged,
        files={file.name: {"rows": 0, "loaded": 0, **counts[file.name]} for file in source.files},
        records=sum((Counter({group.kind: group.records}) for group in groups), Counter()),
        has_subsets=any(group.has_subsets for group in groups),
        files_without_text=frozenset(group.file for group in groups if group.kind == "note" and not group.chars),
        files_without_codes=frozenset(group.file for group in groups if group.kind == "no_code") - with_codes,
        fingerprint=f"{sum(int(group.hash) for group in groups) % 2**64:016x}",
        ends_at=max((group.ends_at for group in groups if group.ends_at), default=None),
    )


def _by_file_and_kind(staged: DataFrame) -> DataFrame:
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
            (F.min("updated_at") != F.max("updated_at")).alias("has_versions"),
            F.max(F.col("subset").isNotNull()).alias("has_subsets"),
            F.sum("text_length").alias("chars"),
            F.sum(F.expr(_ROW_HASH)).alias("hash"),
            F.max(F.expr(_LATEST_TIME)).alias("ends_at"),
        )
    )
    return records.groupBy("first.file", "first.kind").agg(
        F.count("*").alias("records"),
        F.min("problem").alias("problem"),
        F.min(F.when(F.col("differ"), F.struct("first", "last"))).alias("clash"),
        F.max(F.expr("has_versions AND first.kind IN ('note', 'marked_as_error')")).alias("has_versions"),
        *(F.sum(name).alias(name) for name in ("rows", "chars", "hash")),
        *(F.max(name).alias(name) for name in ("has_subsets", "ends_at")),
    )


def _mark_earlier_versions(staged: DataFrame) -> DataFrame:
    """A folder of nightly files holds a note once for each time that it changed. The latest counts."""
    is_note = F.col("kind").isin("note", "marked_as_error")
    latest = (
        staged.where(is_note)
        .groupBy("note_id")
        .agg(F.min("updated_at").alias("earliest"), F.max("updated_at").alias("latest"))
        .where("earliest < latest")
    )
    kind = F.when(is_note & (F.col("updated_at") < F.col("latest")), "earlier_version").otherwise(F.col("kind"))
    return staged.join(latest, "note_id", "left").withColumn("kind", kind).select(staged.columns)
