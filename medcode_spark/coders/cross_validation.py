"""Chooses a threshold from out-of-fold scores."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from medcode_spark.coders.protocol import score_rows
from medcode_spark.evaluation.task import TaskAccumulator, worth_ranking
from medcode_spark.records import Case, Code

_REPORTED = ("micro_f1", "task_map", "task_map_diagnoses", "task_map_procedures")
_THRESHOLDS = np.arange(0.05, 0.951, 0.01)
_F1_TOLERANCE, _THRESHOLD_QUANTILE = 0.004, 0.85


def are_right(scores: csr_array, labels: Sequence[Code], cases: Sequence[Case]) -> np.ndarray:
    """For each stored score, whether its case has that code."""
    rows = zip(cases, score_rows(scores), strict=True)
    return np.array([labels[label] in case.codes for case, (found, _) in rows for label in found], bool)


def choose_threshold(
    scores: csr_array, labels: Sequence[Code], cases: Sequence[Case], least_total: float, highest: float = 1
) -> tuple[float, dict[str, float]]:
    """A threshold and its metrics. Of those with about the best micro-F1 it is a high one, since doubtful codes
    also have the worst evidence."""
    right, gold = are_right(scores, labels, cases), sum(len(case.codes) for case in cases)
    f1 = np.array([2 * right[scores.data >= at].sum() / max(gold + (scores.data >= at).sum(), 1) for at in _THRESHOLDS])
    threshold = round(float(np.quantile(_THRESHOLDS[f1 >= f1.max() - _F1_TOLERANCE], _THRESHOLD_QUANTILE)), 3)
    threshold = min(threshold, highest)
    accumulator = TaskAccumulator()
    for case, (found, values) in zip(cases, score_rows(scores), strict=True):
        order = np.argsort(-values, kind="stable")
        ranked = [labels[label] for label in found[order].tolist()]
        submitted = worth_ranking(ranked, values[order].tolist(), min(least_total, threshold))
        accumulator.add_codes(submitted, ranked[: (values >= threshold).sum()], case.codes)
    return threshold, {f"cv_{name}": value for name, value in accumulator.metrics()["all"].items() if name in _REPORTED}
