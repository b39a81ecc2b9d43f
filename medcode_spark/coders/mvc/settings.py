"""MVC's settings, apart from the network so that coding never imports torch."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from medcode_spark.coders.words import SavedWords
from medcode_spark.settings import Settings
from medcode_spark.training.recipe import WordNetworkRecipe
from medcode_spark.training.settings import Share


class MvcSettings(Settings):
    kernel_sizes: Annotated[tuple[Annotated[int, Field(ge=1, le=64)], ...], Field(min_length=1)] = (6, 8, 10, 12)
    filters: PositiveInt = 90
    filter_bias: bool = False
    dropout: Share = 0.2
    attention: Literal["linear", "softmax"] = "linear"
    """`linear` is equation 2 as printed."""
    length_term: bool = True
    description_weight: NonNegativeFloat = 0.0005
    """Lambda of equation 6. Zero gives MVC-LDA."""
    regularised: Literal["attention", "output"] = "attention"
    """What a code's title pulls on. `output` is DR-CAML."""


class MvcRecipe(MvcSettings, WordNetworkRecipe):
    pass


class SavedMvc(SavedWords):
    network: MvcSettings
    longest: int
    """The length of the longest training input, in tokens."""
