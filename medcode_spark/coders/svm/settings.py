"""The SVMs' settings."""

from pydantic import PositiveFloat

from medcode_spark.training.recipe import WordRecipe


class SvmRecipe(WordRecipe):
    hierarchical: bool = False
    cost: PositiveFloat = 1.0
    """The SVM's C."""
