"""The scores of a coder that finds a few codes in a text, and gives no score to the others."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from medcode_spark.records import Evidence

_WEAKEST_EVIDENCE = 0.4  # of the strongest passage for the same code


class Findings(NamedTuple):
    """One encounter's labels in ascending order, and their scores."""

    labels: np.ndarray
    scores: np.ndarray
    evidence: Callable[[np.ndarray, np.ndarray], list[tuple[Evidence, ...]]]
    """As `Scored.evidence`, for this encounter."""


@dataclass(frozen=True, repr=False)
class SparseScored:
    scores: csr_array
    rows: Sequence[Findings]

    @classmethod
    def of(cls, rows: Sequence[Findings], labels: int) -> "SparseScored":
        return cls(as_matrix([(row.labels, row.scores) for row in rows], labels), rows)

    def evidence(self, row: int, labels: np.ndarray, most: np.ndarray) -> list[tuple[Evidence, ...]]:
        return self.rows[row].evidence(labels, most)


def as_matrix(rows: Sequence[tuple[np.ndarray, np.ndarray]], labels: int) -> csr_array:
    columns = np.concatenate([np.zeros(0, np.int32), *(row[0] for row in rows)]).astype(np.int32)
    scores = np.concatenate([np.zeros(0, np.float32), *(row[1] for row in rows)]).astype(np.float32)
    return csr_array((scores, columns, np.cumsum([0, *(len(row[0]) for row in rows)])), (len(rows), labels))


def best_mentions(mentions: Iterable[tuple[int, float, Evidence]]) -> Findings:
    """From (label, score, place) triples: a code scores as its best mention does."""
    by_label: dict[int, list[tuple[float, Evidence]]] = defaultdict(list)
    for label, score, place in mentions:
        by_label[label].append((score, place))
    for found in by_label.values():
        found.sort(key=lambda mention: -mention[0])

    def evidence(labels: np.ndarray, most: np.ndarray) -> list[tuple[Evidence, ...]]:
        chosen = (by_label[label][:count] for label, count in zip(labels.tolist(), most.tolist(), strict=True))
        return [tuple(place for score, place in found if score >= _WEAKEST_EVIDENCE * found[0][0]) for found in chosen]

    labels = sorted(by_label)
    return Findings(np.array(labels, int), np.array([by_label[label][0][0] for label in labels], np.float32), evidence)
