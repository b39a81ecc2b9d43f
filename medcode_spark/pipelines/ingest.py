"""Loads or refreshes a source. Safe to repeat, and a bad file changes nothing."""

from collections.abc import Collection
from dataclasses import dataclass

from pyspark.sql import SparkSession

from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.reconcile import apply_update
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.lakehouse.upkeep import sweep_if_due
from medcode_spark.progress import log
from medcode_spark.sources.brat import brat_source
from medcode_spark.sources.codiesp import codiesp_source
from medcode_spark.sources.mimic3 import mimic3_source
from medcode_spark.sources.rows import Source
from medcode_spark.sources.staging import account_for_rows, stage
from medcode_spark.sources.updates import survey, table_updates
from medcode_spark.storage import PathLike, scratch


@dataclass(frozen=True)
class IngestSummary:
    source: str
    files: dict[str, dict[str, int]]
    """For each file, `rows` is the sum of the other counts."""
    tables: dict[str, dict[str, int]]
    notes_without_encounter: int
    notes_without_text: int
    encounters_with_rows_of_another_patient: int


def ingest_mimic3(
    spark: SparkSession, lakehouse: LakehouseLike, path: PathLike, *, splits: PathLike | None = None
) -> IngestSummary:
    """Load a folder of MIMIC-III files. `splits` is a folder of published split files."""
    return ingest(spark, lakehouse, mimic3_source(path, splits))


def ingest_codiesp(
    spark: SparkSession, lakehouse: LakehouseLike, path: PathLike, *, language: str = "es"
) -> IngestSummary:
    """Load the CodiEsp corpus in Spanish (`es`) or English (`en`)."""
    return ingest(spark, lakehouse, codiesp_source(path, language))


def ingest_brat(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    path: PathLike,
    *,
    system: str,
    types: Collection[str] = (),
    titles: PathLike | None = None,
) -> IngestSummary:
    """Load BRAT `.txt` and `.ann` files whose codes are of `system`, or only the entities of some `types`."""
    return ingest(spark, lakehouse, brat_source(path, system, types, titles))


def ingest(spark: SparkSession, lakehouse: LakehouseLike, source: Source) -> IngestSummary:
    place = Lakehouse.at(lakehouse)
    place.exists()  # refuses a newer format before any work is done
    place.files.make_folder()
    tables = Tables(spark, place)
    with scratch(place.scratch) as folder:
        log.info("Reading %d files", len(source.files))
        staged = stage(spark, source, folder)
        files, counts = account_for_rows(staged, source), survey(staged)
        tables.create()
        changes = {}
        for update in table_updates(staged, tables.read, source.name):
            log.info("Updating %s", update.table)
            changes[update.table] = apply_update(tables, update)
    sweep_if_due(tables)
    return IngestSummary(source.name, files, changes, **counts)
