"""MVC-LDA's settings, apart from the network so that coding never imports torch."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from medcode_spark.settings import Settings


class MvcSettings(Settings):
    kernel_sizes: Annotated[tuple[Annotated[int, Field(ge=1, le=64)], ...], Field(min_length=1)] = (6, 8, 10, 12)
    filters: PositiveInt = 90
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    attention: Literal["linear", "softmax"] = "linear"
    """`linear` is equation 2 as printed."""
    length_term: bool = True
    description_weight: Annotated[float, Field(ge=0)] = 0.0005
    """Lambda of equation 6. Zero gives MVC-LDA."""
