"""Writes the current suggestions, and frozen cohorts, for other systems."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from medcode_spark.cohorts.store import cohort_names, open_cohort
from medcode_spark.errors import MedcodeError
from medcode_spark.export import omop
from medcode_spark.export.files import FORMATS, check_free, write_file
from medcode_spark.export.suggestions import chosen_suggestions, flat
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Tables, materialised
from medcode_spark.storage import Location, PathLike, scratch

_TABLES = ("notes", "encounters", "results")


@dataclass(frozen=True)
class Export:
    rows: dict[str, int]
    """By file."""
    left_out: dict[str, int]
    """Suggestions, by cause."""


def export_suggestions(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    file: PathLike,
    *,
    min_score: float | None = None,
    cohort: str | None = None,
    overwrite: bool = False,
) -> Export:
    """To a `.csv` or `.parquet` file: the assigned codes, or all from `min_score`, of everyone or of a cohort."""
    tables, target = Tables(spark, Lakehouse.at(lakehouse).require()), Location.of(file)
    check_free(target, overwrite=overwrite)
    with scratch(tables.lakehouse.scratch) as work:
        rows = chosen_suggestions(tables.snapshot(_TABLES), min_score)
        if cohort:
            chosen = open_cohort(tables, cohort)
            rows = rows.join(chosen.members, f"{chosen.summary.level}_id", "semi")
        in_order = flat(rows).sortWithinPartitions("encounter_id", F.desc("score"))
        return Export({target.uri: write_file(in_order, target, work)}, {})


def export_omop(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    folder: PathLike,
    *,
    cohorts: Sequence[str] = (),
    vocabulary: PathLike | None = None,
    first_id: int = 1,
    file_format: str = "csv",
    overwrite: bool = False,
) -> Export:
    """NOTE_NLP for the assigned codes, and COHORT for these cohorts or for the latest version of each."""
    tables = Tables(spark, Lakehouse.at(lakehouse).require())
    if file_format not in FORMATS:
        raise MedcodeError(f"--format must be {' or '.join(FORMATS)}.")
    chosen = [open_cohort(tables, name) for name in cohorts or cohort_names(tables)]
    names = ["NOTE_NLP", *["COHORT", "COHORT_DEFINITION"] * bool(chosen)]
    terms, *others = files = [Location.of(folder) / f"{name}.{file_format}" for name in names]
    for file in files:
        check_free(file, overwrite=overwrite)
    with scratch(tables.lakehouse.scratch) as work:
        snapshot = tables.snapshot(_TABLES)
        assigned = materialised(chosen_suggestions(snapshot, None), work / "assigned")
        causes = {"stale": "stale", "without_evidence": "NOT stale AND size(evidence) = 0"}
        left_out = assigned.agg(*(F.count_if(F.expr(test)).alias(name) for name, test in causes.items())).collect()[0]
        concepts = omop.read_concepts(spark, Location.of(vocabulary), assigned) if vocabulary else None
        passages = omop.note_nlp(assigned.where("NOT stale"), snapshot["notes"], concepts)
        rest = [omop.cohort_rows(chosen, first_id), omop.cohort_definitions(spark, chosen, first_id)] if chosen else []
        written = {terms.uri: write_file(passages, terms, work, lambda rows, at: omop.numbered(rows, first_id + at))}
        written |= {file.uri: write_file(rows, file, work) for file, rows in zip(others, rest, strict=True)}
    return Export(written, left_out.asDict())
