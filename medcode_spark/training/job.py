"""Everything that a rank needs in order to train. It is pickled and sent to each one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from medcode_spark.records import Code
from medcode_spark.storage import Location
from medcode_spark.training.engine import Engine
from medcode_spark.training.learner import Learner
from medcode_spark.training.settings import LoopSettings
from medcode_spark.training.shards import Shard


@dataclass(frozen=True, repr=False)
class TrainingJob:
    settings: LoopSettings
    learner: Callable[[Engine], Learner]
    codes: Sequence[Code]
    """The labels, then the codes that only the held-out encounters have."""
    train: Sequence[Shard]
    dev: Sequence[Shard]
    checkpoint: Location
    """Training continues from this file if it exists, and leaves its result there."""


@dataclass
class Progress:
    """Where a run stands. With the seed, `epoch` and `batch` fix the reader's position and all random state."""

    epoch: int = 0
    batch: int = 0
    step: int = 0
    sums: list[float] = field(default_factory=lambda: [0.0] * 4)
    """This rank's loss, examples, tokens and seconds in the epoch so far."""
    best_epoch: int = -1
    history: list[dict[str, float]] = field(default_factory=list)
    """Each epoch's loss, speed, threshold and held-out metrics."""
    finished: bool = False

    @property
    def best(self) -> dict[str, float]:
        return self.history[self.best_epoch]

    def is_over(self, settings: LoopSettings) -> bool:
        return (
            self.epoch - self.best_epoch > settings.patience
            or self.epoch >= settings.max_epochs
            or self.step >= (settings.max_steps or math.inf)
        )
