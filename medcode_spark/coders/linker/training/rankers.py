"""Trains the rankers on cases that were each matched without their own fold's labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from medcode_spark.coders.linker.candidates import best_of_each_code, by_code, scored_matches, stack, take
from medcode_spark.coders.linker.edges import edge_options
from medcode_spark.coders.linker.evidence import placements, propose
from medcode_spark.coders.linker.features import FeatureTable, PassageMatches
from medcode_spark.coders.linker.overlaps import OVERLAP_KINDS
from medcode_spark.coders.linker.ranker import Ranker
from medcode_spark.coders.linker.terms import ABSENT, Terms
from medcode_spark.coders.linker.training.boosting import Boosting
from medcode_spark.evaluation.task import Extent
from medcode_spark.records import Case, Code

_LOW_COVER, _LOW_SCORE, _SAMPLED_SHARE = 0.7, 0.01, 0.25
# The match features that come from a term's or a code's own training examples.
_FROM_EXAMPLES = {
    *("term_prior", "support", "share_of_code", "usual_extent", "code_rate", "precision", "same_code_fit"),
    *(f"{kind}_{count}" for kind in ("whole", "part", "scattered") for count in ("times", "precision")),
    *("sure", "sure_lead", *(f"{kind}_sure" for kind in OVERLAP_KINDS)),
}
_LEAST_EDGE_EXAMPLES = 200


class LabelledMatches(NamedTuple):
    """The matches of one passage, and which of them are right."""

    case: int
    matched: PassageMatches
    right: np.ndarray
    edges: np.ndarray
    """(matches, 2): the first and last word of the annotated mention that each match hit, or `ABSENT`."""


class Scores(NamedTuple):
    case: np.ndarray
    label: np.ndarray
    score: np.ndarray


def label_matches(
    number: int, case: Case, matched: PassageMatches, terms: Terms, numbers: Mapping[Code, int]
) -> LabelledMatches:
    """A match is right if it starts from a mention of its code or, where that code has none, if the code was billed."""
    matches, labels = matched.matches, terms.label[matched.matches.term]
    without_mention = case.codes - {mention.code for mention in case.mentions}
    edges, best = np.full((len(labels), 2), ABSENT), np.zeros(len(labels))
    for mention, positions in matched.passage.locate(case.mentions):
        rows = np.flatnonzero(labels == numbers[mention.code])
        distance = abs(matches.first[rows] - positions[0]) + abs(matches.last[rows] - positions[-1])
        similarity = np.isin(matches.anchor[rows], positions) / (1 + distance)
        better = similarity > best[rows]
        best[rows[better]], edges[rows[better]] = similarity[better], (positions[0], positions[-1])
    return LabelledMatches(
        number, matched, (best > 0) | np.isin(labels, [numbers[code] for code in without_mention]), edges
    )


@dataclass(frozen=True, repr=False)
class RankerTrainer:
    terms: Terms
    labelled: Sequence[LabelledMatches]
    folds: np.ndarray
    gold: Sequence[set[int]]
    seed: int

    def matches(self, *, plain: bool = False) -> tuple[Ranker, list[np.ndarray]]:
        """The ranker of matches, and its out-of-fold scores for each passage.

        A `plain` one leaves out the term's training statistics, so that it can score codes that training never had.
        """
        table = stack([one.matched.features for one in self.labelled])
        table = {name: column for name, column in table.items() if not (plain and name in _FROM_EXAMPLES)}
        right, sizes = np.concatenate([one.right for one in self.labelled]), [len(one.right) for one in self.labelled]
        folds = np.repeat(self.folds[[one.case for one in self.labelled]], sizes)
        # Most matches are poor and wrong, and a sample of those teaches as much as all.
        weights = np.where(right | (table["cover"] >= _LOW_COVER), 1, self._sample(len(right)))
        boosting = Boosting(trees=250, leaves=48, rate=0.06, seed=self.seed)
        probabilities = boosting.out_of_fold(table, right, folds, weights)
        return boosting.fit(table, right, weights), np.split(probabilities, np.cumsum(sizes)[:-1])

    def kept_matches(self, probabilities: Sequence[np.ndarray], plain: Sequence[np.ndarray]) -> dict[int, FeatureTable]:
        """By case, the best matches of each code."""
        by_case: dict[int, list[FeatureTable]] = {}
        for number, (one, *own) in enumerate(zip(self.labelled, probabilities, plain, strict=True)):
            by_case.setdefault(one.case, []).append(scored_matches(self.terms, one.matched, number, *own))
        return {case: best_of_each_code(stack(parts)) for case, parts in by_case.items()}

    def codes(self, kept: Mapping[int, FeatureTable]) -> tuple[Ranker, Scores]:
        """The ranker of codes, and its out-of-fold scores."""
        tables = [by_code(matches) for matches in kept.values()]
        table, cases = stack(tables), np.repeat(list(kept), [len(table["label"]) for table in tables])
        right = np.array([label in self.gold[case] for label, case in zip(table["label"].tolist(), cases, strict=True)])
        boosting = Boosting(trees=250, leaves=16, rate=0.04, seed=self.seed)
        # Most codes score very low and are wrong, so a sample of those is enough.
        weights = np.where(right | (table["score"] >= _LOW_SCORE), 1, self._sample(len(right)))
        scores = boosting.out_of_fold(table, right, self.folds[cases], weights)
        return boosting.fit(table, right, weights), Scores(cases, table["label"], scores)

    def _sample(self, rows: int) -> np.ndarray:
        """Weights that keep a share of the rows, and let those stand for the rest."""
        return (np.random.default_rng(self.seed).random(rows) < _SAMPLED_SHARE) / _SAMPLED_SHARE

    def edges(self, probabilities: Sequence[np.ndarray]) -> Ranker | None:
        tables, truths = [], []
        for one, own in zip(self.labelled, probabilities, strict=True):
            rows, matches = placements(one.matched, np.flatnonzero((one.edges[:, 0] != ABSENT) & (own >= 0.2)))
            words, possible, table = edge_options(one.matched, rows, matches)
            tables.append(table)
            truths.append((words == one.edges[rows, :, None])[possible])
        truth = np.concatenate(truths)
        if truth.sum() < _LEAST_EDGE_EXAMPLES:
            return None
        return Boosting(trees=150, leaves=24, rate=0.1, seed=self.seed).fit(stack(tables), truth)

    def passages(
        self, kept: Mapping[int, FeatureTable], cases: Sequence[Case], labels: Sequence[Code], edges: Ranker, slack: int
    ) -> Ranker:
        """Learns which of a right code's mentions an annotator would have marked."""
        matched_passages, tables, truth = [one.matched for one in self.labelled], [], []
        for number, matches in kept.items():
            gold = [Extent.of(*mention) for mention in cases[number].mentions]
            annotated = {extent.code for extent in gold}
            rows = np.flatnonzero([labels[label] in annotated for label in matches["label"]])
            if len(rows):
                places, table = propose(matched_passages, take(matches, rows), edges, slack)
                ours = map(Extent.of, map(labels.__getitem__, table["label"]), places)
                truth += [any(our.code == other.code and our.explains(other, slack) for other in gold) for our in ours]
                tables.append(table)
        return Boosting(trees=200, leaves=16, rate=0.04, seed=self.seed).fit(stack(tables), np.array(truth))
