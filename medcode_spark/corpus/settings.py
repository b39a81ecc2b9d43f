"""Which encounters, notes, codes and words a model learns from."""

from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveInt

from medcode_spark.settings import Settings, one_or_many

Names = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(one_or_many)]


class NoteSettings(Settings):
    splits: Names = ("train",)
    categories: Names | None = None


class TextSettings(NoteSettings):
    min_patients: PositiveInt = 3
    """A word that fewer patients have could be a name."""
    max_words: PositiveInt = 200_000


class LabelSettings(Settings):
    systems: Names | None = None
    """None means all that the training encounters have, if they are of one ICD revision."""
    use_decisions: bool = False
    """Correct the billed codes by the reviewers' decisions."""


class TopSettings(LabelSettings):
    top_codes: PositiveInt | None = None
    """Learn only the most frequent codes, from the encounters that have one of them."""


class CaseSettings(NoteSettings, LabelSettings):
    """For the coders that are trained in the driver's memory."""

    max_chars: PositiveInt = 20_000_000
