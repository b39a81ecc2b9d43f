"""The CRF's settings."""

from pydantic import NonNegativeFloat, PositiveInt

from medcode_spark.manifest import SavedSettings
from medcode_spark.training.recipe import InMemoryRecipe
from medcode_spark.training.settings import Threshold


class CrfRecipe(InMemoryRecipe):
    max_epochs: PositiveInt = 80
    l1: NonNegativeFloat = 0.1
    l2: NonNegativeFloat = 0.1
    pos_tagger: str | None = "auto"
    """A spaCy pipeline. `auto` takes the installed one that fits the notes' language, if there is one."""
    threshold: Threshold = 0.3


class SavedCrf(SavedSettings):
    pos_tagger: str | None
