"""Writes the encounters' codes, and frozen cohorts, for other systems."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from medcode_spark.cohorts.store import cohort_names, open_cohort
from medcode_spark.defaults import OMOP_FIRST_ID, OMOP_FORMAT
from medcode_spark.errors import MedcodeError
from medcode_spark.export import omop
from medcode_spark.export.files import FORMATS, check_free, write_file
from medcode_spark.export.suggestions import exported_codes, flat
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Tables, materialised
from medcode_spark.storage import Location, PathLike, scratch

_TABLES = ("notes", "encounters", "results", "decisions")


@dataclass(frozen=True)
class Export:
    rows: dict[str, int]
    """How many rows each file got."""
    left_out: dict[str, int]
    """How many codes could not be written, by cause."""


def export_suggestions(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    file: PathLike,
    *,
    min_score: float | None = None,
    cohort: str | None = None,
    overwrite: bool = False,
) -> Export:
    """Write each encounter's codes: the assigned ones, less those that reviewers rejected and with those they added.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        file: A name that ends in `.csv` or `.parquet`.
        min_score: In place of the assigned codes, take those that score at least this and that no rule left out.
        cohort: Write only the members of this stored cohort, given as `NAME` or `NAME/version`.
        overwrite: Replace the file if it exists.

    Returns:
        The number of rows written.

    Example:
        >>> commands.export_suggestions(spark, "lake", "codes.csv", cohort="heart-failure")
    """
    tables, target = Tables(spark, Lakehouse.at(lakehouse).require()), Location.of(file)
    check_free(target, overwrite=overwrite)
    with scratch(tables.lakehouse.scratch) as work:
        rows = exported_codes(tables.snapshot(_TABLES), min_score)
        if cohort:
            chosen = open_cohort(tables, cohort)
            rows = rows.join(chosen.members, f"{chosen.summary.level}_id", "semi")
        in_order = flat(rows).sortWithinPartitions("encounter_id", "system", F.asc_nulls_last("rank"), F.desc("score"))
        return Export({target.uri: write_file(in_order, target, work)}, {})


def export_omop(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    folder: PathLike,
    *,
    cohorts: Sequence[str] = (),
    vocabulary: PathLike | None = None,
    first_id: int = OMOP_FIRST_ID,
    file_format: str = OMOP_FORMAT,
    overwrite: bool = False,
) -> Export:
    """Write the OMOP tables NOTE_NLP, for the encounters' codes, and COHORT and COHORT_DEFINITION.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        folder: Where to write the tables. NOTE_NLP quotes the notes.
        cohorts: Stored cohorts, as `NAME` or `NAME/version`. By default, the latest version of each.
        vocabulary: Athena's folder, for the concept ids. Without it they are 0.
        first_id: The first `note_nlp_id` and `cohort_definition_id`.
        file_format: `csv` or `parquet`.
        overwrite: Replace files of the same names.

    Returns:
        The number of rows in each file, and of the predicted codes that are stale or have no evidence.
    """
    tables = Tables(spark, Lakehouse.at(lakehouse).require())
    if file_format not in FORMATS:
        raise MedcodeError(f"--format must be {' or '.join(FORMATS)}.")
    chosen = [open_cohort(tables, name) for name in cohorts or cohort_names(tables)]
    names = ["NOTE_NLP", "COHORT", "COHORT_DEFINITION"] if chosen else ["NOTE_NLP"]
    terms, *others = files = [Location.of(folder) / f"{name}.{file_format}" for name in names]
    for file in files:
        check_free(file, overwrite=overwrite)
    with scratch(tables.lakehouse.scratch) as work:
        snapshot = tables.snapshot(_TABLES)
        codes = materialised(exported_codes(snapshot, None), work / "codes")
        causes = {"stale": "stale", "without_evidence": "NOT stale AND size(evidence) = 0"}
        counts = (F.count_if(F.expr(test)).alias(name) for name, test in causes.items())
        left_out = codes.where("predicted").agg(*counts).collect()[0]
        concepts = omop.read_concepts(spark, Location.of(vocabulary), codes) if vocabulary else None
        passages = omop.note_nlp(codes, snapshot["notes"], concepts)
        rest = [omop.cohort_rows(chosen, first_id), omop.cohort_definitions(spark, chosen, first_id)] if chosen else []
        written = {terms.uri: write_file(passages, terms, work, lambda rows, at: omop.numbered(rows, first_id + at))}
        written |= {file.uri: write_file(rows, file, work) for file, rows in zip(others, rest, strict=True)}
    return Export(written, left_out.asDict())
