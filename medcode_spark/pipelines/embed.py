"""Builds the word vectors of a recipe ahead of training."""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import SparkSession

from medcode_spark.coders.recipes import RecipeLike, load_recipe
from medcode_spark.defaults import RECIPE
from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.training.datasets.word_vectors import EmbeddingSummary, ensure_embedding
from medcode_spark.training.recipe import WordNetworkRecipe


def embed(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    recipe: RecipeLike = RECIPE,
    *,
    settings: Mapping[str, Any] | None = None,
) -> EmbeddingSummary:
    """Build the vocabulary and word vectors that `train` uses for this recipe, unless they exist.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        recipe: A shipped recipe's name or a YAML file, of a network on word vectors.
        settings: Values that override the recipe's.

    Returns:
        The vectors' version, size and folder, and whether they were reused.
    """
    chosen = load_recipe(recipe, settings)
    if not isinstance(chosen, WordNetworkRecipe):
        raise MedcodeError(f"Only mvc and leam use stored word vectors, and this is {chosen.kind}. Just train it.")
    snapshot = Tables(spark, Lakehouse.at(lakehouse).require()).snapshot(["notes", "encounters"])
    return ensure_embedding(snapshot, chosen)[1]
