"""Counts from which every metric follows. They add up, so no job holds all scores at once."""

from collections.abc import Sequence

import numpy as np

from medcode_spark.codes.systems import DIAGNOSIS_SYSTEMS, PROCEDURE_SYSTEMS
from medcode_spark.records import Code

# Scores are binned by logit, which is as fine near 0 and 1 as it is near one half.
_LOGIT_LIMIT, _BINS_A_LOGIT = 20, 1024
_BINS = 2 * _LOGIT_LIMIT * _BINS_A_LOGIT
_RANKS = (5, 8)


class Tally:
    def __init__(self, codes: Sequence[Code], threshold: float = 0.5) -> None:
        """`codes` are the model's labels in order, then the gold codes that it lacks, which count as misses."""
        self._threshold = np.float32(threshold)
        self._groups = {
            "": np.ones(len(codes), bool),
            "_diagnoses": np.array([code.system in DIAGNOSIS_SYSTEMS for code in codes], bool),
            "_procedures": np.array([code.system in PROCEDURE_SYSTEMS for code in codes], bool),
        }
        sizes = [_BINS, _BINS, *[len(codes)] * 3, *[len(self._groups)] * 2, len(_RANKS), 1]
        self.totals = np.zeros(sum(sizes))
        """Add another tally's totals to these to merge the two."""
        (
            self._gold_by_bin,
            self._scores_by_bin,
            self._gold,
            self._assigned,
            self._correct,
            self._precision_sums,
            self._encounters_with_gold,
            self._top_hits,
            self._encounters,
        ) = np.split(self.totals, np.cumsum(sizes)[:-1])

    def add(self, scores: np.ndarray, gold: Sequence[np.ndarray]) -> None:
        """`scores` is (encounters, labels), where 0 means not suggested. `gold` holds indices of codes."""
        labels = scores.shape[1]
        self._scores_by_bin += np.bincount(_bin(scores[scores > 0]), minlength=_BINS)
        self._assigned[:labels] += (scores >= self._threshold).sum(0)
        self._encounters += len(scores)
        for row, codes in zip(scores, gold, strict=True):
            self._gold[codes] += 1
            found = codes[codes < labels]
            found = found[row[found] > 0]
            self._correct[found] += row[found] >= self._threshold
            np.add.at(self._gold_by_bin, _bin(row[found]), 1)
            best = np.argpartition(-row, min(max(_RANKS), labels - 1))[: max(_RANKS)]
            hits = np.isin(best[np.argsort(-row[best], kind="stable")], found)
            self._top_hits += [hits[:rank].sum() for rank in _RANKS]
            for index, group in enumerate(self._groups.values()):
                if expected := group[codes].sum():
                    precisions = _precisions(row[group[:labels]], row[found[group[found]]])
                    self._precision_sums[index] += precisions.sum() / expected
                    self._encounters_with_gold[index] += 1

    @property
    def encounters(self) -> int:
        return int(self._encounters[0])

    def metrics(self) -> dict[str, float]:
        """A metric for diagnoses or procedures is left out where there is no gold code of that kind."""
        result = {}
        for index, (suffix, group) in enumerate(self._groups.items()):
            if gold := self._gold[group].sum():
                result[f"micro_f1{suffix}"] = 2 * self._correct[group].sum() / (gold + self._assigned[group].sum())
                result[f"map{suffix}"] = self._precision_sums[index] / self._encounters_with_gold[index]
        present = self._gold > 0
        correct, assigned = self._counts_from_each_bin()
        result |= {
            "micro_precision": self._correct.sum() / max(self._assigned.sum(), 1),
            "micro_recall": self._correct.sum() / self._gold.sum(),
            "micro_f1_at_half": self._f1_by_bin()[_BINS // 2],
            "macro_f1": np.mean(2 * self._correct[present] / (self._gold + self._assigned)[present]),
            "pr_auc": (self._gold_by_bin * correct / np.maximum(assigned, 1)).sum() / self._gold.sum(),
        }
        for rank, hits in zip(_RANKS, self._top_hits, strict=True):
            result[f"precision_at_{rank}"] = hits / (rank * self.encounters)
        return {name: float(value) for name, value in result.items()}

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
