"""The linker's settings."""

from pydantic import NonNegativeFloat, NonNegativeInt

from medcode_spark.manifest import SavedSettings
from medcode_spark.training.recipe import InMemoryRecipe
from medcode_spark.training.settings import Folds

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class LinkerRecipe(InMemoryRecipe):
    encoder: str | None = DEFAULT_ENCODER
    """Relates the notes' words to those of the titles. Needed in training only."""
    titles_only: bool = False
    """Use no notes or labels. For ICD-10 the model is then `builtin:icd10`."""
    folds: Folds = 10
    parents: bool = True
    span_slack: NonNegativeInt = 0
    """How many characters too many an edge of the evidence may take in, where the true edge is in doubt."""
    least_total: NonNegativeFloat = 0
    """See `Manifest.least_total`."""


class SavedLinker(SavedSettings):
    span_slack: int | None
    """None if the training cases had too few annotated mentions to learn where evidence begins and ends."""
