"""Corrects the scores of `builtin:icd10` by the linker's scores, and by what this site's coders billed.

The blend is a logistic regression that starts from the built-in score, and moves from it as far as the labels warrant.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from medcode_spark.coders.builtin.salience import THRESHOLD
from medcode_spark.coders.findings import Findings
from medcode_spark.coders.linker.candidates import others_in_group
from medcode_spark.codes.systems import DEFAULT_SYSTEMS, category_of
from medcode_spark.guidelines.facts import facts_of
from medcode_spark.records import Code, Encounter

_LEAST_SCORE = 0.001


class Candidates(NamedTuple):
    """The codes that either coder found in one encounter, by ascending label. A score of 0 means not found."""

    labels: np.ndarray
    linker: np.ndarray
    builtin: np.ndarray
    is_doubted: np.ndarray
    """The built-in coder's best mention is denied, uncertain, past or someone else's."""
    is_icd10: np.ndarray
    category: np.ndarray

    @classmethod
    def of(
        cls, encounter: Encounter, codes: Sequence[Code], linked: np.ndarray, scores: np.ndarray, builtin: Findings
    ) -> "Candidates":
        """`linked` are the linker's labels, and `scores` its scores."""
        labels, documents = np.union1d(linked, builtin.labels).astype(int), facts_of(encounter).documents
        by_linker, by_builtin, is_doubted = np.zeros((3, len(labels)), np.float32)
        by_linker[labels.searchsorted(linked)] = scores
        by_builtin[places := labels.searchsorted(builtin.labels)] = builtin.scores
        best = builtin.evidence(builtin.labels, np.ones(len(places), int))
        is_doubted[places] = [bool(documents[one.note_id].assertion(*one.spans[0])) for (one,) in best]
        found = [codes[label] for label in labels.tolist()]
        is_icd10 = np.array([code.system in DEFAULT_SYSTEMS for code in found], bool)
        category = np.array([" ".join(category_of(code)) for code in found], str)
        return cls(labels, by_linker, by_builtin, is_doubted > 0, is_icd10, category)

    @property
    def is_proposed(self) -> np.ndarray:
        """By the built-in coder."""
        return (self.builtin >= THRESHOLD) & ~self.is_doubted


class CodeCounts(NamedTuple):
    """By label, the training cases that billed it, those for which the built-in coder proposed it, and both."""

    billed: np.ndarray
    proposed: np.ndarray
    both: np.ndarray

    @classmethod
    def zero(cls, labels: int) -> "CodeCounts":
        return cls(*np.zeros((3, labels), np.int32))


class Blend(NamedTuple):
    weights: np.ndarray
    counts: CodeCounts

    @classmethod
    def neutral(cls, labels: int) -> "Blend":
        """Has learnt nothing, and so gives the built-in scores."""
        return cls(np.zeros(1), CodeCounts.zero(labels))

    def scores(self, found: Candidates) -> np.ndarray:
        """A code of another system keeps the linker's score."""
        blended = expit(prior_log_odds(found, self.counts) + (blend_features(found, self.counts) * self.weights).sum(1))
        return np.where(found.is_icd10, blended, found.linker).astype(np.float32)


def prior_log_odds(found: Candidates, counts: CodeCounts) -> np.ndarray:
    """The built-in score. A code that the site has billed, and that only the linker found, has the linker's."""
    is_learnt = (found.builtin == 0) & (counts.billed[found.labels] > 0)
    return _log_odds(np.where(is_learnt, found.linker, found.builtin))


def blend_features(found: Candidates, counts: CodeCounts) -> np.ndarray:
    """(candidates, weights). Four kinds of candidate each have weights of their own.

    They differ in whether training met the code, and whether the built-in coder found it. So a site whose few codes
    the linker knows by heart does not teach the blend to ignore the built-in coder for all other codes.
    """
    billed, proposed, both = (column[found.labels] for column in counts)
    features = np.column_stack(
        [
            np.ones(len(billed)),
            _log_odds(found.linker) / 3,
            found.linker,
            found.builtin,
            found.is_proposed,
            found.is_doubted,
            found.is_proposed * np.log((both + 1) / (proposed - both + 1)),
            others_in_group(found.category, found.linker)[0],
            others_in_group(found.category, found.builtin)[0],
        ]
    )
    kind = 2 * (billed + proposed > 0) + (found.builtin > 0)
    return np.hstack([features * (kind == one)[:, None] for one in range(4)])


def _log_odds(scores: np.ndarray) -> np.ndarray:
    return logit(scores.clip(_LEAST_SCORE, 1 - _LEAST_SCORE))
