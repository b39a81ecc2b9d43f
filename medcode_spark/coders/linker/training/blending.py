"""Fits the blend, and keeps it only where cross-validation shows that it beats `builtin:icd10`."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from medcode_spark.coders.builtin.coder import BuiltinCoder
from medcode_spark.coders.builtin.salience import THRESHOLD
from medcode_spark.coders.cross_validation import choose_threshold
from medcode_spark.coders.findings import as_matrix
from medcode_spark.coders.linker.blend import Blend, Candidates, CodeCounts, blend_features, prior_log_odds
from medcode_spark.coders.model import Model
from medcode_spark.coders.protocol import score_rows
from medcode_spark.codes.systems import DEFAULT_SYSTEMS
from medcode_spark.records import Case, Code
from medcode_spark.training.protocol import Trained

_PENALTY = 1.0
_RESAMPLES, _LEAST_SHARE_WON, _LEAST_CASES = 1000, 0.95, 10


class Blending(NamedTuple):
    blend: Blend
    """It is neutral unless it `is_better`."""
    is_better: bool
    threshold: float
    out_of_fold: csr_array
    metrics: dict[str, float]


def train_blend(
    builtin: Trained,
    labels: Sequence[Code],
    cases: Sequence[Case],
    folds: np.ndarray,
    linked: csr_array,
    least_total: float,
) -> Blending:
    """`linked` has the linker's out-of-fold scores."""
    if not cases:
        return Blending(Blend.neutral(len(labels)), False, THRESHOLD, linked, {})
    descriptions = (None,) * len(labels)
    manifest = builtin.manifest.model_copy(update={"labels": tuple(labels), "descriptions": descriptions})
    coder = BuiltinCoder(labels, builtin.files)
    model, found, by_builtin = Model(manifest, coder), [], []
    for case, (own, values) in zip(cases, score_rows(linked), strict=True):
        scored = coder.score([case.encounter])
        (findings,) = scored.rows
        found.append(Candidates.of(case.encounter, labels, own, values, findings))
        claim = model.decide(case.encounter, scored, 0, findings.labels, findings.scores)
        by_builtin.append({one.label for one in claim.assigned()})

    numbers = {code: number for number, code in enumerate(labels)}
    gold = [np.array([numbers[code] for code in case.codes], int) for case in cases]
    blend, scores = _BlendTrainer(found, gold, folds, len(labels)).cross_validate()
    # Above the built-in threshold, codes that training never met would be lost.
    threshold, metrics = choose_threshold(scores, labels, cases, least_total, highest=THRESHOLD)
    by_blend = [{labels[label] for label in own[values >= threshold]} for own, values in score_rows(scores)]
    ours, theirs = _agreement(by_blend, cases), _agreement(by_builtin, cases)
    baseline = {"builtin_micro_f1": float(_micro_f1(theirs))}
    if _is_clearly_better(ours, theirs):
        return Blending(blend, True, threshold, scores, metrics | baseline)
    scores = as_matrix([(one.labels, np.where(one.is_icd10, one.builtin, one.linker)) for one in found], len(labels))
    return Blending(Blend.neutral(len(labels)), False, THRESHOLD, scores, baseline)


@dataclass(frozen=True, repr=False)
class _BlendTrainer:
    found: Sequence[Candidates]
    gold: Sequence[np.ndarray]
    folds: np.ndarray
    labels: int

    def cross_validate(self) -> tuple[Blend, csr_array]:
        """The blend from all the cases, and each case's scores by a blend that never saw its fold."""
        without = {fold: self._counts(self.folds != fold) for fold in np.unique(self.folds)}
        pairs = list(zip(self.found, self.folds, strict=True))
        features = np.vstack([blend_features(one, without[fold]) for one, fold in pairs])
        start = np.concatenate([prior_log_odds(one, without[fold]) for one, fold in pairs])
        right = np.concatenate([np.isin(one.labels, gold) for one, gold in zip(self.found, self.gold, strict=True)])
        is_icd10 = np.concatenate([one.is_icd10 for one in self.found])
        fold_of = np.repeat(self.folds, [len(one.labels) for one in self.found])

        def fit(rows: np.ndarray, counts: CodeCounts) -> Blend:
            return Blend(_regress(features[rows], start[rows], right[rows]), counts)

        blends = {fold: fit(is_icd10 & (fold_of != fold), counts) for fold, counts in without.items()}
        scores = as_matrix([(one.labels, blends[fold].scores(one)) for one, fold in pairs], self.labels)
        return fit(is_icd10, self._counts(np.ones(len(self.found), bool))), scores

    def _counts(self, chosen: np.ndarray) -> CodeCounts:
        counts = CodeCounts.zero(self.labels)
        for number in np.flatnonzero(chosen).tolist():
            found, gold = self.found[number], self.gold[number]
            counts.billed[gold] += 1
            counts.proposed[found.labels[found.is_proposed]] += 1
            counts.both[np.intersect1d(found.labels[found.is_proposed], gold)] += 1
        return counts


def _regress(features: np.ndarray, start: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Ridge logistic regression on top of the log odds `start`. Scikit-learn's takes no such offset."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = start + features @ weights
        value = (np.logaddexp(0, logits) - right * logits).sum() + _PENALTY * weights @ weights / 2
        return value, (expit(logits) - right) @ features + _PENALTY * weights

    return minimize(loss, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B").x


def _agreement(assigned: Sequence[Set[Code]], cases: Sequence[Case]) -> np.ndarray:
    """For each case, over its ICD-10 codes: how many are right, and how many are assigned plus how many billed."""

    def count(codes: Set[Code]) -> int:
        return sum(code.system in DEFAULT_SYSTEMS for code in codes)

    pairs = zip(assigned, (case.codes for case in cases), strict=True)
    return np.array([(count(ours & billed), count(ours) + count(billed)) for ours, billed in pairs])


def _micro_f1(agreement: np.ndarray) -> np.ndarray:
    right, total = agreement.sum(-2).T
    return 2 * right / np.maximum(total, 1)


def _is_clearly_better(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """By a paired bootstrap over the cases."""
    samples = np.random.default_rng(0).integers(len(ours), size=(_RESAMPLES, len(ours)))
    won = _micro_f1(ours[samples]) > _micro_f1(theirs[samples])
    return len(ours) >= _LEAST_CASES and bool(won.mean() >= _LEAST_SHARE_WON)
