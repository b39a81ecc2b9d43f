"""Scores models on one split, and writes the report that sets them side by side."""

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import SparkSession

from medcode_spark.defaults import SPLIT
from medcode_spark.inference.assessment import ASSESSED_TABLES, Evaluation, assess
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.report.publish import publish, report_file
from medcode_spark.storage import PathLike


def evaluate(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    model: PathLike,
    *,
    split: str = SPLIT,
    top: int | None = None,
    report: PathLike | None = None,
    guidelines: bool = True,
) -> Evaluation:
    """Score a model on the split's encounters that have both text and billed codes, and write a report.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        model: `NAME`, `NAME@alias`, `NAME/version` or a model's folder.
        split: The split to score.
        top: Score only this many of the most frequent codes, on the encounters that have one of them.
        report: The report's HTML file. By default it goes to the lakehouse's `reports` folder.
        guidelines: Score the final set of codes, as `code` stores it. If False, score all that reach the threshold.

    Returns:
        The metrics with their 95% intervals, any caveat, and the report's path.

    Example:
        >>> evaluate(spark, "lakehouse", "coder", split="test").metrics["micro_f1"]
    """
    return compare(spark, lakehouse, [model], split=split, top=top, report=report, guidelines=guidelines)[0]


def compare(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    models: Sequence[PathLike],
    *,
    split: str = SPLIT,
    top: int | None = None,
    report: PathLike | None = None,
    guidelines: bool = True,
) -> list[Evaluation]:
    """As `evaluate`, for several models on the same table versions and in one report.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        models: Each as `NAME`, `NAME@alias`, `NAME/version` or a folder.
        split: The split to score.
        top: Score only this many of the most frequent codes, on the encounters that have one of them.
        report: The report's HTML file. By default it goes to the lakehouse's `reports` folder.
        guidelines: Score the final set of codes, as `code` stores it. If False, score all that reach the threshold.

    Returns:
        An evaluation for each model, in their order.
    """
    place = Lakehouse.at(lakehouse).require()
    file, snapshot = report_file(report), Tables(spark, place).snapshot(ASSESSED_TABLES)
    assessed = [assess(snapshot, model, split, top, guidelines=guidelines) for model in models]
    written = publish(place, assessed, file)
    return [replace(one.evaluation, report=written) for one in assessed]
