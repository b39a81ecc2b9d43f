"""Which encounters, notes, codes and words a model learns from."""

from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveInt

from medcode_spark.settings import Settings

Names = Annotated[
    tuple[str, ...], Field(min_length=1), BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class TextSettings(Settings):
    splits: Names = ("train",)
    """If `dev` is among them, a tenth of their patients is held out in its place."""
    categories: Names | None = None
    min_patients: PositiveInt = 3
    """A word that fewer patients have could be a name."""
    max_words: PositiveInt = 200_000


class LabelSettings(Settings):
    systems: Names | None = None
    """None means all that the training encounters have, if they are of one ICD revision."""
