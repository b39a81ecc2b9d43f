"""The settings of each shared part of training."""

from typing import Annotated

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from medcode_spark.settings import Settings, one_or_many

Names = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(one_or_many)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Share = Annotated[float, Field(ge=0, lt=1)]
Threshold = Annotated[float, Field(gt=0, lt=1)]
Folds = Annotated[int, Field(ge=2, le=20)]


class NoteSettings(Settings):
    splits: Names = ("train",)
    categories: Names | None = None
    min_patients: PositiveInt = 3
    """A model keeps no word that fewer patients have, since it could be a name."""


class VocabularySettings(NoteSettings):
    max_words: PositiveInt = 200_000


class LoopSettings(Settings):
    batch_size: PositiveInt = 4
    """For each worker."""
    learning_rate: PositiveFloat = 0.001
    scale_learning_rate: bool = True
    """Multiply the learning rates by the square root of the number of workers."""
    max_epochs: PositiveInt = 100
    max_steps: PositiveInt | None = None
    patience: PositiveInt = 10
    segment_tokens: PositiveInt = 10_000
    checkpoint_steps: PositiveInt = 1000
    seed: Seed = 0


class WordLoopSettings(LoopSettings):
    embedding_learning_rate: PositiveFloat = 0.003
    """Higher, because a word's vector moves only in the steps that have the word."""
    title_examples: NonNegativeInt = 0
    """How many titles of random codes are written into each example, which then has those codes too."""


class Word2VecSettings(Settings):
    dimensions: PositiveInt = 100
    window: PositiveInt = 5
    word2vec_epochs: PositiveInt = 5
    word2vec_threads: PositiveInt = 1
    """With more than one, two runs give different vectors."""
