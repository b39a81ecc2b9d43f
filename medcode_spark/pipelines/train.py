"""Trains a model, logs the run to MLflow and registers a version."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pyspark.sql import SparkSession

from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.pipelines.choose import choose_recipe
from medcode_spark.pipelines.train_cases import train_on_cases
from medcode_spark.pipelines.train_svm import train_svm
from medcode_spark.pipelines.trained import TrainingSummary
from medcode_spark.progress import log
from medcode_spark.recipes.kinds import AutoRecipe, NetworkRecipe, SvmRecipe
from medcode_spark.recipes.recipe import RecipeLike, load_recipe
from medcode_spark.registry.store import check_name
from medcode_spark.storage import scratch


def train(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    recipe: RecipeLike = "mvc-rlda",
    *,
    name: str,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
) -> TrainingSummary:
    """Train and register `name`. `settings` override the recipe's; `resume` continues a network's killed run."""
    chosen, tables = load_recipe(recipe, settings), Tables(spark, Lakehouse.at(lakehouse).require())
    check_name(name)
    if isinstance(chosen, AutoRecipe):
        choice, reason = choose_recipe(tables, chosen)
        log.info(reason)
        return replace(train(spark, lakehouse, choice, name=name, resume=resume), reason=reason)
    with scratch(tables.lakehouse.scratch):  # no erasure may run until the model's patients are on record
        if isinstance(chosen, NetworkRecipe):
            from medcode_spark.pipelines.train_network import train_network  # torch takes seconds to import

            return train_network(tables, chosen, name, resume=resume)
        if resume:
            log.info("A %s keeps no checkpoints: starting a new run", chosen.kind)
        return (
            train_svm(tables, chosen, name) if isinstance(chosen, SvmRecipe) else train_on_cases(tables, chosen, name)
        )
