"""Intervals from resampling patients, in one pass.

Each patient counts a Poisson number of times in each resample, drawn from a hash of their id. So tasks need not agree
on anything, a patient's encounters stay together, and all models get the same resamples.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from medcode_spark.evaluation.metrics import Counts

RESAMPLES = 1000


class Bootstrap:
    def __init__(self) -> None:
        self.totals = np.zeros((len(Counts._fields), RESAMPLES))

    def add(self, patient_ids: Sequence[str], counts: Counts) -> None:
        seeds = (int.from_bytes(hashlib.sha256(patient.encode()).digest()[:8]) for patient in patient_ids)
        self.totals += np.array(counts) @ np.array(
            [np.random.default_rng(seed).poisson(1, RESAMPLES) for seed in seeds]
        )

    def metrics(self) -> dict[str, np.ndarray]:
        """Each metric in each resample; not a number in one that drew nobody."""
        total = Counts(*self.totals)
        with np.errstate(invalid="ignore"):
            return {
                "micro_f1": 2 * total.correct / (total.gold + total.assigned),
                "micro_f1_at_half": 2 * total.correct_at_half / (total.gold + total.assigned_at_half),
                "micro_precision": total.correct / np.maximum(total.assigned, total.encounters > 0),
                "micro_recall": total.correct / total.gold,
                "precision_at_5": total.hits_in_5 / (5 * total.encounters),
                "precision_at_8": total.hits_in_8 / (8 * total.encounters),
                "map": total.average_precision / total.labelled,
            }


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """The middle 95%."""
    drawn = resampled[np.isfinite(resampled)]
    low, high = np.quantile(drawn, [0.025, 0.975]).tolist() if len(drawn) else (0.0, 1.0)
    return low, high
