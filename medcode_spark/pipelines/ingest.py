"""Loads or refreshes a source. An ingest is safe to repeat, and a bad file changes nothing."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import SparkSession

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.session import get_session
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.lakehouse.upkeep import sweep_if_due
from medcode_spark.progress import log
from medcode_spark.sources.brat import brat_source
from medcode_spark.sources.codiesp import codiesp_source
from medcode_spark.sources.fhir import fhir_source
from medcode_spark.sources.mimic3 import mimic3_source
from medcode_spark.sources.mimic4 import mimic4_source
from medcode_spark.sources.omop import omop_source
from medcode_spark.sources.refresh.load import IngestSummary, load
from medcode_spark.sources.refresh.plan import Consent
from medcode_spark.sources.rows import Source
from medcode_spark.sources.table import table_source
from medcode_spark.storage import PathLike, scratch

# A corpus is a folder that people edit and switch between, not a series of exports. It always holds as it stands.
_CORPUS = Consent(older=True, removals=True)


def ingest_table(
    spark: SparkSession | None,
    lakehouse: LakehouseLike,
    mapping: PathLike | Mapping[str, Any],
    *,
    allow_older: bool = False,
    allow_removals: bool = False,
) -> IngestSummary:
    """Load or refresh a hospital's own tables.

    Args:
        spark: The Spark session. With None, `get_session` gives one.
        lakehouse: A folder, a storage URI or `catalog.schema`. It is created if need be.
        mapping: A YAML file, or a dictionary, that names the tables and their columns.
        allow_older: Let an older export undo a newer one.
        allow_removals: Let the export remove or empty many notes or bills.

    Returns:
        What became of each input row, and how each table changed.

    Example:
        columns = {"note_id": "DOC", "encounter_id": "STAY", "patient_id": "MRN", "text": "BODY"}
        medcode.ingest_table(spark, "lake", {"name": "ehr", "notes": {"path": "notes.csv", **columns}})
    """
    return ingest(spark, lakehouse, table_source(mapping), Consent(older=allow_older, removals=allow_removals))


def ingest_fhir(
    spark: SparkSession | None,
    lakehouse: LakehouseLike,
    path: PathLike,
    *,
    name: str | None = None,
    id_prefix: str | None = None,
    allow_older: bool = False,
    allow_removals: bool = False,
) -> IngestSummary:
    """Load or refresh a FHIR R4 bulk export.

    Args:
        spark: The Spark session. With None, `get_session` gives one.
        lakehouse: A folder, a storage URI or `catalog.schema`. It is created if need be.
        path: The folder of NDJSON files, plain or gzipped.
        name: The source's name, if it is not to be `fhir`.
        id_prefix: Put before every id, to keep them apart from another source's.
        allow_older: Let an older export undo a newer one.
        allow_removals: Let the export empty many notes or bills.

    Returns:
        What became of each resource, and how each table changed.
    """
    source = _renamed(fhir_source(path), name, id_prefix)
    return ingest(spark, lakehouse, source, Consent(older=allow_older, removals=allow_removals))


def ingest_omop(
    spark: SparkSession | None,
    lakehouse: LakehouseLike,
    path: PathLike,
    *,
    systems: Sequence[str] = (),
    name: str | None = None,
    id_prefix: str | None = None,
    allow_older: bool = False,
    allow_removals: bool = False,
) -> IngestSummary:
    """Load or refresh the tables of OMOP CDM 5.4.

    Args:
        spark: The Spark session. With None, `get_session` gives one.
        lakehouse: A folder, a storage URI or `catalog.schema`. It is created if need be.
        path: A folder of the CDM's tables, or their `catalog.schema`.
        systems: Load only the codes of these ICD systems.
        name: The source's name, if it is not to be `omop`.
        id_prefix: Put before every id, to keep them apart from another source's.
        allow_older: Let an older export undo a newer one.
        allow_removals: Let the export empty many notes or bills.

    Returns:
        What became of each input row, and how each table changed.
    """
    source = _renamed(omop_source(spark or get_session(), path, systems), name, id_prefix)
    return ingest(spark, lakehouse, source, Consent(older=allow_older, removals=allow_removals))


def ingest_mimic3(
    spark: SparkSession | None,
    lakehouse: LakehouseLike,
    path: PathLike,
    *,
    splits: PathLike | None = None,
    allow_older: bool = False,
    allow_removals: bool = False,
) -> IngestSummary:
    """Load MIMIC-III, or an export in its format.

    Args:
        spark: The Spark session. With None, `get_session` gives one.
        lakehouse: A folder, a storage URI or `catalog.schema`. It is created if need be.
        path: The folder of CSV files, plain or gzipped.
        splits: A folder of published split files.
        allow_older: Let an older export undo a newer one.
        allow_removals: Let the export empty many notes or bills.

    Returns:
        What became of each input row, and how each table changed.

    Example:
        medcode.ingest_mimic3(spark, "lake", "mimic-iii/1.4").tables["notes"]["added"]
    """
    return ingest(spark, lakehouse, mimic3_source(path, splits), Consent(older=allow_older, removals=allow_removals))


def ingest_mimic4(
    spark: SparkSession | None,
    lakehouse: LakehouseLike,
    path: PathLike,
    *,
    notes: PathLike | None = None,
    splits: Sequence[PathLike] = (),
    allow_older: bool = False,
    allow_removals: bool = False,
) -> IngestSummary:
    """Load MIMIC-IV and MIMIC-IV-Note.

    Args:
        spark: The Spark session. With None, `get_session` gives one.
        lakehouse: A folder, a storage URI or `catalog.schema`. It is created if need be.
        path: MIMIC-IV's folder.
        notes: MIMIC-IV-Note's folder, if it is elsewhere.
        splits: The Feather split files of Edin et al. (2023).
        allow_older: Let an older export undo a newer one.
        allow_removals: Let the export empty many notes or bills.

    Returns:
        What became of each input row, and how each table changed.
    """
    source = mimic4_source(path, notes, splits)
    return ingest(spark, lakehouse, source, Consent(older=allow_older, removals=allow_removals))


def ingest_codiesp(
    spark: SparkSession | None, lakehouse: LakehouseLike, path: PathLike, *, language: str = "es"
) -> IngestSummary:
    """Load the CodiEsp corpus, with its own splits.

    Args:
        spark: The Spark session. With None, `get_session` gives one.
        lakehouse: A folder, a storage URI or `catalog.schema`. It is created if need be.
        path: The folder that holds `train` and `dev`.
        language: `es` for the Spanish cases, or `en` for their translation. One replaces the other.

    Returns:
        What became of each input row, and how each table changed.
    """
    return ingest(spark, lakehouse, codiesp_source(path, language), _CORPUS)


def ingest_brat(
    spark: SparkSession | None,
    lakehouse: LakehouseLike,
    path: PathLike,
    *,
    system: str,
    types: Collection[str] = (),
    titles: PathLike | None = None,
) -> IngestSummary:
    """Load texts that were annotated in BRAT.

    Args:
        spark: The Spark session. With None, `get_session` gives one.
        lakehouse: A folder, a storage URI or `catalog.schema`. It is created if need be.
        path: A folder of `.txt` and `.ann` files, or of `train`, `dev` and `test` folders of them.
        system: The codes' system: one of ICD's, or a name of your own.
        types: Load only the entities of these types.
        titles: A file with a code, a tab and its title on each line.

    Returns:
        What became of each input row, and how each table changed.
    """
    return ingest(spark, lakehouse, brat_source(path, system, types, titles), _CORPUS)


def ingest(spark: SparkSession | None, lakehouse: LakehouseLike, source: Source, consent: Consent) -> IngestSummary:
    place = Lakehouse.at(lakehouse)
    place.exists()  # refuses a newer format before any work is done
    place.files.make_folder(close_if_empty=True)
    tables = Tables(spark or get_session(), place)
    with scratch(place.scratch) as folder:
        summary = load(tables, source, consent, folder)
        sweep_if_due(tables)
    _warn_of_what_was_left(summary)
    return summary


def _warn_of_what_was_left(summary: IngestSummary) -> None:
    if summary.held_back:
        log.warning(
            "%s changes were held back, because %s. To make them, ingest again with --allow-older.",
            f"{summary.held_back:,}",
            f"the export seems older: {summary.older_because}" if summary.older_because else "`updated_at` is earlier",
        )
    if summary.kept_despite_blanks:
        log.warning(
            "%s stored notes or bills were kept, though the export has them blank. To empty them, ingest again with "
            "--allow-removals.",
            f"{summary.kept_despite_blanks:,}",
        )
    if summary.linked_to_erased:
        log.warning("The source links stored patients to an erased one. Check the summary's `linked_to_erased`.")


def _renamed(source: Source, name: str | None, id_prefix: str | None) -> Source:
    if name is not None and not re.fullmatch(r"\w[\w.-]*", name):
        raise MedcodeError("A source's name may have only letters, digits, dots, hyphens and underscores.")
    if id_prefix is not None and not re.fullmatch(r"\S+", id_prefix):
        raise MedcodeError("An id prefix cannot be empty or have spaces.")
    prefixes = dict.fromkeys(("note_id", "encounter_id", "patient_id"), id_prefix) if id_prefix else {}
    return replace(source, name=name or source.name, id_prefixes=prefixes)
