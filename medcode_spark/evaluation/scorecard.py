"""All that is known of one model on one split."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from medcode_spark.evaluation.calibration import Reliability

_FREQUENCY_BINS = 10


@dataclass(frozen=True, repr=False)
class Scorecard:
    name: str
    description: str
    encounters: int
    threshold: float
    metrics: Mapping[str, float]
    resampled: Mapping[str, np.ndarray]
    curve: tuple[np.ndarray, np.ndarray]
    """Recall and precision."""
    calibration: Mapping[str, Reliability]
    codes: pd.DataFrame
    """By (system, code), for those billed or assigned: `title`, `training` and the counts of `by_code`."""

    @cached_property
    def frequency_edges(self) -> np.ndarray:
        """Ten bins of equal width in the logarithm of a code's training count."""
        return np.geomspace(1, self._shared["training"].to_numpy().max(initial=1) + 1, _FREQUENCY_BINS + 1)

    def by_frequency(self, edges: np.ndarray) -> pd.DataFrame:
        """For each bin that has any: how many codes both training and this split have, and their micro-F1."""
        codes = self._shared.drop(columns="title")
        bins = codes.groupby(np.searchsorted(edges[:-1], codes["training"], "right") - 1)
        sums = bins.sum()
        return pd.DataFrame({"codes": bins.size(), "f1": f1_of(sums), "f1_at_half": f1_of(sums, "_at_half")})

    @property
    def _shared(self) -> pd.DataFrame:
        return self.codes[(self.codes["training"] > 0) & (self.codes["gold"] > 0)]


def f1_of(counts: pd.DataFrame, at: str = "") -> pd.Series:
    return 2 * counts[f"correct{at}"] / (counts["gold"] + counts[f"assigned{at}"])
