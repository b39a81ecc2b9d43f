"""What every model offers, whatever is inside it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Protocol

import numpy as np

from medcode_spark.records import Code, Encounter, Evidence

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Scored(Protocol):
    @property
    def scores(self) -> "np.ndarray | csr_array":
        """(encounters, labels), from 0 to 1. A code that a sparse array leaves out is not suggested at any floor."""

    def evidence(self, row: int, labels: np.ndarray, most: np.ndarray) -> list[tuple[Evidence, ...]]:
        """For each of these labels in one encounter, up to `most` passages that support it, best first."""


class Coder(Protocol):
    @property
    def labels(self) -> Sequence[Code]: ...

    def score(self, encounters: Sequence[Encounter]) -> Scored: ...


def score_rows(scores: "np.ndarray | csr_array") -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each encounter's labels and their scores, from either kind of array."""
    if isinstance(scores, np.ndarray):
        labels = np.arange(scores.shape[1])
        return ((labels, row) for row in scores)
    return ((scores.indices[start:end], scores.data[start:end]) for start, end in pairwise(scores.indptr))
