"""PLM-ICD's settings."""

from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt

from medcode_spark.manifest import SavedSettings
from medcode_spark.training.recipe import NetworkRecipe
from medcode_spark.training.settings import Share


class PlmIcdRecipe(NetworkRecipe):
    encoder: str = "FacebookAI/roberta-base"
    """A Hugging Face name or a folder."""
    encoder_options: dict[str, Any] = Field(default_factory=dict)
    """Changes to the encoder's configuration, such as `num_hidden_layers`."""
    chunk_tokens: Annotated[int, Field(ge=8)] = 128
    segment_tokens: PositiveInt = 4000
    learning_rate: PositiveFloat = 5e-5
    head_learning_rate: PositiveFloat = 1e-3
    """For the label attention, which starts from random weights."""
    warmup_share: Share = 0.05
    max_epochs: PositiveInt = 20
    bfloat16: bool | None = None
    """Train in mixed precision. None means on a GPU that has it."""


class SavedPlmIcd(SavedSettings):
    encoder: dict[str, Any]
    """The encoder's configuration, in transformers' own form."""
    chunk_tokens: int
    opening: tuple[int, ...]
    """The special tokens before each chunk, such as [CLS]."""
    closing: tuple[int, ...]
