"""Loads or refreshes a source. Safe to repeat, and a bad file changes nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession

from medcode_spark.lakehouse.erasure import bury
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.reconcile import apply_update
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.lakehouse.upkeep import sweep_if_due
from medcode_spark.progress import log
from medcode_spark.sources.brat import brat_source
from medcode_spark.sources.codiesp import codiesp_source
from medcode_spark.sources.mimic3 import mimic3_source
from medcode_spark.sources.mimic4 import mimic4_source
from medcode_spark.sources.omop import omop_source
from medcode_spark.sources.periods import Periods
from medcode_spark.sources.rows import Source
from medcode_spark.sources.screening import mark_erased, refuse_spoilt_columns
from medcode_spark.sources.staging import account_for_rows, stage
from medcode_spark.sources.table import table_source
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


def ingest_table(spark: SparkSession, lakehouse: LakehouseLike, mapping: PathLike | Mapping[str, Any]) -> IngestSummary:
    """Load a hospital's own tables, as a YAML file or a dictionary maps their columns."""
    return ingest(spark, lakehouse, table_source(mapping))


def ingest_omop(
    spark: SparkSession, lakehouse: LakehouseLike, path: PathLike, *, systems: Sequence[str] = ()
) -> IngestSummary:
    """Load OMOP CDM 5.4 tables from a folder or `catalog.schema`, with the codes of all ICD systems or of some."""
    return ingest(spark, lakehouse, omop_source(spark, path, systems))


def ingest_mimic4(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    path: PathLike,
    *,
    notes: PathLike | None = None,
    splits: Sequence[PathLike] = (),
) -> IngestSummary:
    """Load MIMIC-IV. `notes` is MIMIC-IV-Note's folder, and `splits` are Edin et al.'s Feather files."""
    return ingest(spark, lakehouse, mimic4_source(path, notes, splits))


def ingest(spark: SparkSession, lakehouse: LakehouseLike, source: Source) -> IngestSummary:
    place = Lakehouse.at(lakehouse)
    place.exists()  # refuses a newer format before any work is done
    place.files.make_folder(close_if_empty=True)
    tables = Tables(spark, place)
    with scratch(place.scratch) as folder:
        log.info("Reading %d files", len(source.files))
        staged = stage(spark, source, folder)
        if tables.has("erased"):
            staged = mark_erased(staged, tables.snapshot(["erased"])["erased"])
        files, kept = account_for_rows(staged, source), staged.where("kind != 'erased'")
        if source.mapped:
            refuse_spoilt_columns(kept)
        counts = survey(kept)
        tables.create()
        updates, changes = table_updates(kept, tables.read, source, Periods.read(place.periods)), {}
        if any("erased" in file for file in files.values()):
            stays = staged.where("kind = 'erased' AND encounter_id IS NOT NULL")
            known = kept.select("encounter_id").union(tables.read("encounters").select("encounter_id"))
            bury(tables, stays.join(known, "encounter_id", "anti"), "encounter")  # its codes may come later, and alone
        for update in updates:
            log.info("Updating %s", update.table)
            changes[update.table] = apply_update(tables, update)
        sweep_if_due(tables)
    return IngestSummary(source.name, files, changes, **counts)
