"""The networks' settings, apart from the networks so that coding never imports torch."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from medcode_spark.settings import Settings

_Dropout = Annotated[float, Field(ge=0, lt=1)]


class MvcSettings(Settings):
    kernel_sizes: Annotated[tuple[Annotated[int, Field(ge=1, le=64)], ...], Field(min_length=1)] = (6, 8, 10, 12)
    filters: PositiveInt = 90
    filter_bias: bool = False
    dropout: _Dropout = 0.2
    attention: Literal["linear", "softmax"] = "linear"
    """`linear` is equation 2 as printed."""
    length_term: bool = True
    description_weight: NonNegativeFloat = 0.0005
    """Lambda of equation 6. Zero gives MVC-LDA."""
    regularised: Literal["attention", "output"] = "attention"
    """What a code's title pulls on. `output` is DR-CAML."""


class LeamSettings(Settings):
    radius: Annotated[NonNegativeInt, Field(le=64)] = 2
    """A phrase is a word with this many on each side."""
    dropout: _Dropout = 0.2
    label_weight: NonNegativeFloat = 1.0
    """How hard each label's vector is made to classify as that label."""
