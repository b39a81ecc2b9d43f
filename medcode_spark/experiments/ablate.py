"""Trains an MVC recipe whole and without each of its parts, and reports what each is worth."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession

from medcode_spark.coders.mvc.ablations import SUMMARIES, ablations
from medcode_spark.coders.mvc.settings import MvcRecipe
from medcode_spark.coders.recipes import RecipeLike, load_recipe
from medcode_spark.defaults import RECIPE, SPLIT
from medcode_spark.errors import MedcodeError
from medcode_spark.experiments.train_once import train_once
from medcode_spark.inference.assessment import Evaluation, require_split
from medcode_spark.lakehouse.cases import is_readable
from medcode_spark.lakehouse.encounters import readable_notes
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.pipelines.evaluate import compare
from medcode_spark.registry.store import check_name
from medcode_spark.report.publish import report_file
from medcode_spark.storage import PathLike


@dataclass(frozen=True)
class Ablation:
    whole: Evaluation
    without: dict[str, Evaluation]
    skipped: dict[str, str]
    """Each part that could not be taken away, and why."""


def ablate(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    recipe: RecipeLike = RECIPE,
    *,
    name: str,
    settings: Mapping[str, Any] | None = None,
    split: str = SPLIT,
    report: PathLike | None = None,
) -> Ablation:
    """Train MVC whole and without each of its parts. A second run goes on where the first stopped.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        recipe: A shipped MVC recipe's name, or a YAML file.
        name: The whole model's name. The others are registered as `NAME-no-PART`.
        settings: Values that override the recipe's.
        split: The split to score.
        report: The report's HTML file. By default it goes to the lakehouse's `reports` folder.

    Returns:
        The evaluation of the whole model and of each ablation, and the parts that were skipped.
    """
    whole, tables = load_recipe(recipe, settings), Tables(spark, Lakehouse.at(lakehouse).require())
    if not isinstance(whole, MvcRecipe):
        raise MedcodeError(f"The ablation takes parts out of MVC, and this recipe is {whole.kind}.")
    check_name(name)
    report_file(report)
    require_split(tables, split)
    changes = ablations(whole.model_dump(mode="json"))
    every_part = ablations(load_recipe("mvc-rlda").model_dump(mode="json"))
    skipped = {part: "the recipe does not have it" for part in every_part if part not in changes}
    kinds = readable_notes(tables.read("notes"), whole.categories).select(is_readable([SUMMARIES])).distinct().collect()
    if "other-notes" in changes and len({bool(is_summary) for (is_summary,) in kinds}) < 2:
        skipped["other-notes"] = f"it needs notes of the category {SUMMARIES} and of another"
        del changes["other-notes"]
    models = [train_once(tables, whole, name)]
    models += [train_once(tables, load_recipe(whole, change), f"{name}-no-{part}") for part, change in changes.items()]
    first, *others = compare(spark, tables.lakehouse, models, split=split, report=report, guidelines=False)
    return Ablation(first, dict(zip(changes, others, strict=True)), skipped)
