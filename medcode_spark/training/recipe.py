"""The settings that families share. A family's recipe extends one of these classes."""

from typing import TYPE_CHECKING, Literal

from pydantic import PositiveInt, ValidationInfo, field_validator

from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.training.settings import (
    LoopSettings,
    Names,
    NoteSettings,
    Seed,
    VocabularySettings,
    Word2VecSettings,
    WordLoopSettings,
)

if TYPE_CHECKING:
    from medcode_spark.lakehouse.tables import Snapshot


class Recipe(NoteSettings):
    kind: str
    systems: Names | None = None
    """None means all that the training encounters have, if they are of one ICD revision."""
    use_decisions: bool = False
    """Correct the billed codes by the reviewers' decisions."""

    def for_data(self, snapshot: "Snapshot") -> "tuple[Recipe, str | None]":
        """The recipe to train on these tables and, if that is not this one, a sentence that says why."""
        return self, None


class InMemoryRecipe(Recipe):
    """Trained in the driver's memory."""

    max_chars: PositiveInt = 20_000_000
    seed: Seed = 0


class ShardRecipe(Recipe):
    """Trained on token shards, so on any number of encounters."""

    top_codes: PositiveInt | None = None
    """Learn only the most frequent codes, from the encounters that have one of them."""


class WordRecipe(VocabularySettings, Tokenizer, ShardRecipe):
    """Its tokens are the words of the training notes."""


class NetworkRecipe(LoopSettings, ShardRecipe):
    """Trained by the training loop."""

    workers: PositiveInt = 1
    engine: Literal["horovod", "torch"] | None = None
    """None means one process for one worker, and Horovod for more."""


class WordNetworkRecipe(WordLoopSettings, Word2VecSettings, WordRecipe, NetworkRecipe):
    """A network on word2vec vectors."""

    new_codes: Names | None = None
    """Codes to learn from their titles alone, each as `SYSTEM:CODE`."""

    @field_validator("new_codes")
    @classmethod
    def _need_title_examples(cls, codes: Names | None, info: ValidationInfo) -> Names | None:
        if codes and not info.data.get("title_examples"):
            raise ValueError("they are learnt from title_examples, so set that too, or train mvc-titles")
        return codes
