"""Settings of the coders that find mentions."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from medcode_spark.settings import Settings

_Chance = Annotated[float, Field(gt=0, lt=1)]


class FitSettings(Settings):
    min_patients: PositiveInt = 3
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0


class CrfSettings(FitSettings):
    max_epochs: PositiveInt = 80
    l1: NonNegativeFloat = 0.1
    l2: NonNegativeFloat = 0.1
    pos_tagger: str | None = "auto"
    """A spaCy pipeline. `auto` takes the installed one that fits the notes' language, if there is one."""
    threshold: _Chance = 0.3


class BertSettings(FitSettings):
    encoder: str = "dccuchile/bert-base-spanish-wwm-uncased"
    encoder_options: dict[str, Any] = Field(default_factory=dict)
    """Changes to the encoder's configuration, such as `num_hidden_layers`."""
    window_tokens: Annotated[int, Field(ge=16)] = 256
    max_epochs: PositiveInt = 15
    max_steps: PositiveInt | None = None
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat = 5e-5
    head_learning_rate: PositiveFloat | None = None
    warmup_share: Annotated[float, Field(ge=0, lt=1)] = 2 / 15
    cycles: PositiveInt = 2
    lm_epochs: NonNegativeInt = 0
    lm_batch_size: PositiveInt = 16
    lm_learning_rate: PositiveFloat = 5e-5
    threshold: _Chance = 0.5


class LinkerSettings(FitSettings):
    encoder: str | None = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """Relates the notes' words to those of the titles. Needed in training only."""
    titles_only: bool = False
    folds: Annotated[int, Field(ge=2, le=20)] = 10
    parents: bool = True
    span_slack: NonNegativeInt = 10
    """How many characters too many an edge of the evidence may take in, where the true edge is in doubt."""
