"""The settings of token classification."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from medcode_spark.manifest import SavedSettings
from medcode_spark.training.recipe import InMemoryRecipe
from medcode_spark.training.settings import Share, Threshold


class BertRecipe(InMemoryRecipe):
    encoder: str = "dccuchile/bert-base-spanish-wwm-uncased"
    encoder_options: dict[str, Any] = Field(default_factory=dict)
    """Changes to the encoder's configuration, such as `num_hidden_layers`."""
    window_tokens: Annotated[int, Field(ge=16)] = 256
    max_epochs: PositiveInt = 15
    max_steps: PositiveInt | None = None
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat = 5e-5
    head_learning_rate: PositiveFloat | None = None
    warmup_share: Share = 2 / 15
    cycles: PositiveInt = 2
    lm_epochs: NonNegativeInt = 0
    lm_batch_size: PositiveInt = 16
    lm_learning_rate: PositiveFloat = 5e-5
    threshold: Threshold = 0.5


class SavedBert(SavedSettings):
    encoder: dict[str, Any]
    """The encoder's configuration, in transformers' own form."""
    window: int
