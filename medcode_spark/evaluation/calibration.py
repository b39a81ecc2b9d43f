"""Whether a score of 0.8 is right eight times in ten, in short encounters and in long ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Nearly all pairs score below the first edge, and would hide the rest.
_EDGES = np.array([0.01, *np.arange(1, 10) / 10])


class Reliability(NamedTuple):
    """One entry for each bin of scores that has any."""

    pairs: np.ndarray
    score: np.ndarray
    billed: np.ndarray

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(np.average(abs(self.score - self.billed), weights=self.pairs))


class Calibration:
    def __init__(self, cuts: Sequence[int]) -> None:
        """`cuts` are the lengths, in characters, at which each group of encounters but the last ends."""
        self.cuts = list(cuts)
        self.totals = np.zeros((len(cuts) + 1, 3, len(_EDGES)))

    def add(self, lengths: Sequence[int], scores: np.ndarray, gold: Sequence[np.ndarray]) -> None:
        for group, row, codes in zip(np.searchsorted(self.cuts, lengths), scores, gold, strict=True):
            kept = np.flatnonzero(row >= _EDGES[0])
            bins = np.searchsorted(_EDGES, row[kept], "right") - 1
            self.totals[group] += [np.bincount(bins, of, len(_EDGES)) for of in (None, row[kept], np.isin(kept, codes))]

    def by_length(self) -> dict[str, Reliability]:
        """`all`, and then each group. One with no scores is left out."""
        lows = [0, *(cut + 1 for cut in self.cuts)]
        names = [f"{low:,} to {cut:,}" for low, cut in zip(lows, self.cuts, strict=False)] + [f"{lows[-1]:,} or more"]
        groups = {"all": self.totals.sum(0)} | dict(zip(names, self.totals, strict=True))
        return {name: _reliability(*own[:, own[0] > 0]) for name, own in groups.items() if own.any()}


def _reliability(pairs: np.ndarray, scores: np.ndarray, billed: np.ndarray) -> Reliability:
    return Reliability(pairs, scores / pairs, billed / pairs)
