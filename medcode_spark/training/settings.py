"""Settings of the training loop and of word2vec."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from medcode_spark.settings import Settings


class LoopSettings(Settings):
    batch_size: PositiveInt = 4
    """For each worker."""
    learning_rate: PositiveFloat = 0.001
    embedding_learning_rate: PositiveFloat = 0.003
    """Higher, because a word's vector moves only in the steps that have the word."""
    scale_learning_rate: bool = True
    """Multiply both rates by the square root of the number of workers."""
    max_epochs: PositiveInt = 100
    max_steps: PositiveInt | None = None
    patience: PositiveInt = 10
    segment_tokens: PositiveInt = 10_000
    title_examples: NonNegativeInt = 0
    """How many titles of random codes are written into each example, which then has those codes too."""
    checkpoint_steps: PositiveInt = 1000
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0


class Word2VecSettings(Settings):
    dimensions: PositiveInt = 100
    window: PositiveInt = 5
    word2vec_epochs: PositiveInt = 5
    word2vec_threads: PositiveInt = 1
    """With more than one, two runs give different vectors."""
