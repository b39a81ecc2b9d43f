"""Counts from which every metric follows. They add up, so no job holds all scores at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medcode_spark.codes.systems import DIAGNOSIS_SYSTEMS, PROCEDURE_SYSTEMS
from medcode_spark.records import Code

# Scores are binned by logit, which is as fine near 0 and 1 as it is near one half.
_LOGIT_LIMIT, _BINS_A_LOGIT = 20, 1024
_BINS = 2 * _LOGIT_LIMIT * _BINS_A_LOGIT
_RANKS = (5, 8)
_AT = ("", "_at_half")
_THRESHOLD_FREE = ("map", "pr_auc", "precision_at_8", "micro_f1_at_half")
_CURVE_POINTS = 400


class Counts(NamedTuple):
    """A number for each encounter, in each field."""

    encounters: np.ndarray
    labelled: np.ndarray
    gold: np.ndarray
    assigned: np.ndarray
    correct: np.ndarray
    assigned_at_half: np.ndarray
    correct_at_half: np.ndarray
    hits_in_5: np.ndarray
    hits_in_8: np.ndarray
    average_precision: np.ndarray


class MetricAccumulator:
    def __init__(self, codes: Sequence[Code], threshold: float = 0.5) -> None:
        """`codes` are the model's labels in order, then the gold codes that it lacks, which count as misses."""
        self._threshold = np.float32(threshold)
        self._groups = {
            "": np.ones(len(codes), bool),
            "_diagnoses": np.array([code.system in DIAGNOSIS_SYSTEMS for code in codes], bool),
            "_procedures": np.array([code.system in PROCEDURE_SYSTEMS for code in codes], bool),
        }
        sizes = [_BINS, _BINS, len(codes), *[2 * len(codes)] * 2, *[len(self._groups)] * 2, len(_RANKS), 1]
        self.totals = np.zeros(sum(sizes))
        """Add another accumulator's totals to these to merge the two."""
        (
            self._gold_by_bin,
            self._scores_by_bin,
            self._gold,
            assigned,
            correct,
            self._precision_sums,
            self._encounters_with_gold,
            self._top_hits,
            self._encounters,
        ) = np.split(self.totals, np.cumsum(sizes)[:-1])
        self._assigned, self._correct = assigned.reshape(2, -1), correct.reshape(2, -1)  # a row for each threshold

    def add(self, scores: np.ndarray, gold: Sequence[np.ndarray], final: Sequence[np.ndarray] | None = None) -> Counts:
        """`scores` is (encounters, labels), where 0 means not suggested. `gold` and `final` hold indices of codes.

        `final` has each encounter's assigned codes. By default they are those that reach the threshold.
        """
        labels, counts = scores.shape[1], []
        self._scores_by_bin += np.bincount(_bin(scores[scores > 0]), minlength=_BINS)
        self._encounters += len(scores)
        for number, (row, codes) in enumerate(zip(scores, gold, strict=True)):
            found, decisions = codes[codes < labels], []
            found = found[row[found] > 0]
            self._gold[codes] += 1
            at_threshold = np.flatnonzero(row >= self._threshold) if final is None else final[number]
            for at, assigned in enumerate((at_threshold, np.flatnonzero(row >= 0.5))):
                correct = np.intersect1d(assigned, codes)
                np.add.at(self._assigned[at], assigned, 1)
                self._correct[at, correct] += 1
                decisions += [len(assigned), len(correct)]
            np.add.at(self._gold_by_bin, _bin(row[found]), 1)
            best = np.argpartition(-row, min(max(_RANKS), labels - 1))[: max(_RANKS)]
            is_hit = np.isin(best[np.argsort(-row[best], kind="stable")], found)
            self._top_hits += (hits := [is_hit[:rank].sum() for rank in _RANKS])
            precisions = np.zeros(len(self._groups))
            for index, group in enumerate(self._groups.values()):
                if expected := group[codes].sum():
                    precisions[index] = _precisions(row[group[:labels]], row[found[group[found]]]).sum() / expected
                    self._encounters_with_gold[index] += 1
            self._precision_sums += precisions
            counts.append([1, len(codes) > 0, len(codes), *decisions, *hits, precisions[0]])
        return Counts(*np.reshape(counts, (-1, len(Counts._fields))).T)

    @property
    def encounters(self) -> int:
        return int(self._encounters[0])

    def metrics(self) -> dict[str, float]:
        """A metric for diagnoses or procedures is left out where there is no gold code of that kind."""
        result, present = {}, self._gold > 0
        for at, assigned, correct in zip(_AT, self._assigned, self._correct, strict=True):
            for suffix, group in self._groups.items():
                if gold := self._gold[group].sum():
                    result[f"micro_f1{at}{suffix}"] = 2 * correct[group].sum() / (gold + assigned[group].sum())
            gold, assigned, correct = self._gold[present], assigned[present], correct[present]
            precision, recall = np.mean(correct / np.maximum(assigned, 1)), np.mean(correct / gold)
            result[f"macro_f1{at}"] = np.mean(2 * correct / (gold + assigned))
            result[f"f1_of_macro_means{at}"] = 2 * precision * recall / (precision + recall or 1)
        for suffix, total, count in zip(self._groups, self._precision_sums, self._encounters_with_gold, strict=True):
            if count:
                result[f"map{suffix}"] = total / count
        correct, assigned = self._counts_from_each_bin()
        result |= {
            "micro_precision": self._correct[0].sum() / max(self._assigned[0].sum(), 1),
            "micro_recall": self._correct[0].sum() / self._gold.sum(),
            "pr_auc": (self._gold_by_bin * correct / np.maximum(assigned, 1)).sum() / self._gold.sum(),
        }
        for rank, hits in zip(_RANKS, self._top_hits, strict=True):
            result[f"precision_at_{rank}"] = hits / (rank * self.encounters)
        return {name: float(value) for name, value in result.items()}

    def by_code(self) -> dict[str, np.ndarray]:
        counts = {"gold": self._gold}
        for at, assigned, correct in zip(_AT, self._assigned, self._correct, strict=True):
            counts |= {f"assigned{at}": assigned, f"correct{at}": correct}
        return counts

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Recall and precision, at enough thresholds to draw."""
        correct, assigned = self._counts_from_each_bin()
        bins = np.flatnonzero(self._gold_by_bin)[::-1]
        bins = bins[np.unique(correct[bins] * _CURVE_POINTS // self._gold.sum(), return_index=True)[1]]
        return correct[bins] / self._gold.sum(), correct[bins] / assigned[bins]

    def held_out(self) -> tuple[float, dict[str, float]]:
        """For training: the best threshold, with its micro-F1 and the metrics that need none."""
        (threshold, micro_f1), metrics = self.best_threshold(), self.metrics()
        return threshold, {"dev_micro_f1": micro_f1} | {f"dev_{name}": metrics[name] for name in _THRESHOLD_FREE}

    def best_threshold(self) -> tuple[float, float]:
        """The threshold with the highest micro-F1, from the middle of any gap between scores, and that F1."""
        f1 = self._f1_by_bin()
        if not f1.any():
            return 0.5, 0.0
        first = int(f1.argmax())
        width = int(np.append(f1[first:] < f1[first], True).argmax())
        logit = (first + width // 2) / _BINS_A_LOGIT - _LOGIT_LIMIT
        return float(np.float32(1 / (1 + np.exp(-logit)))), float(f1[first])

    def _counts_from_each_bin(self) -> tuple[np.ndarray, np.ndarray]:
        return self._gold_by_bin[::-1].cumsum()[::-1], self._scores_by_bin[::-1].cumsum()[::-1]

    def _f1_by_bin(self) -> np.ndarray:
        correct, assigned = self._counts_from_each_bin()
        return 2 * correct / (assigned + self._gold.sum())


def _bin(scores: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        logits = np.log(scores / (1 - scores))
    return np.clip((logits + _LOGIT_LIMIT) * _BINS_A_LOGIT, 0, _BINS - 1).astype(np.int64)


def _precisions(scores: np.ndarray, gold_scores: np.ndarray) -> np.ndarray:
    """The precision at each gold code. Tied codes share the lowest of their ranks, as in scikit-learn."""
    return (gold_scores >= gold_scores[:, None]).sum(1) / (scores >= gold_scores[:, None]).sum(1)
