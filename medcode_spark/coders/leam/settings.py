"""LEAM's settings."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from medcode_spark.coders.words import SavedWords
from medcode_spark.settings import Settings
from medcode_spark.training.recipe import WordNetworkRecipe
from medcode_spark.training.settings import Share


class LeamSettings(Settings):
    radius: Annotated[NonNegativeInt, Field(le=64)] = 2
    """A phrase is a word with this many on each side."""
    dropout: Share = 0.2
    label_weight: NonNegativeFloat = 1.0
    """The weight of the regulariser that makes each label's vector classify as that label."""


class LeamRecipe(LeamSettings, WordNetworkRecipe):
    pass


class SavedLeam(SavedWords):
    network: LeamSettings
