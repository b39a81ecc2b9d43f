"""What every model offers, whatever is inside it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from medcode_spark.records import Code, Encounter, Evidence


class Scored(Protocol):
    @property
    def scores(self) -> np.ndarray:
        """(encounters, labels), from 0 to 1."""

    def evidence(self, row: int, labels: np.ndarray, most: np.ndarray) -> list[tuple[Evidence, ...]]:
        """For each of these labels in one encounter, up to `most` passages that support it, best first."""


class Coder(Protocol):
    @property
    def labels(self) -> Sequence[Code]: ...

    def score(self, encounters: Sequence[Encounter]) -> Scored: ...
