"""The whole linker: from an encounter's notes to its codes' scores and their evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from medcode_spark.coders.linker.candidates import (
    best_of_each_code,
    by_code,
    scored_matches,
    stack,
    take,
    untrained_probabilities,
)
from medcode_spark.coders.linker.evidence import SpanSelector, evidence_by_label, for_evidence
from medcode_spark.coders.linker.features import CandidateGenerator, FeatureTable, FoldStatistics, PassageMatches
from medcode_spark.coders.linker.ranker import Ranker
from medcode_spark.records import Encounter, Evidence
from medcode_spark.text.passages import passages_of

_WORTH_POINTING = 0.1


class Rankers(NamedTuple):
    matches: Ranker
    plain_matches: Ranker
    codes: Ranker


@dataclass(frozen=True, repr=False)
class Linker:
    generator: CandidateGenerator
    statistics: FoldStatistics
    rankers: Rankers | None
    span_selector: SpanSelector | None

    def link(self, encounter: Encounter) -> "Links | None":
        passages_matched: list[PassageMatches] = []
        kept: list[FeatureTable] = []
        for passage in passages_of(encounter):
            matched = self.generator.read(passage, self.statistics)
            if self.rankers:
                probabilities = [
                    ranker.probabilities(matched.features)
                    for ranker in (self.rankers.matches, self.rankers.plain_matches)
                ]
            else:
                probabilities = [untrained_probabilities(self.generator.terms, matched)]
            kept = [
                best_of_each_code(
                    stack([*kept, scored_matches(self.generator.terms, matched, len(passages_matched), *probabilities)])
                )
            ]
            passages_matched.append(for_evidence(matched))
        if not passages_matched:
            return None
        codes = by_code(kept[0])
        scores = self.rankers.codes.probabilities(codes) if self.rankers else codes["chance"]
        return Links(codes["label"], scores, passages_matched, kept[0], self.span_selector)


@dataclass(frozen=True, repr=False)
class Links:
    labels: np.ndarray
    scores: np.ndarray
    passages_matched: list[PassageMatches]
    matches: FeatureTable
    span_selector: SpanSelector | None

    def evidence(self, labels: np.ndarray, most: np.ndarray) -> list[tuple[Evidence, ...]]:
        """A long shot is shown by its bare words, which costs far less than finding the mention's edges."""
        long_shots = self.matches["label"][~self._is_likely & np.isin(self.matches["label"], labels)]
        shown = self._likely_evidence | evidence_by_label(
            self.passages_matched, take(self.matches, np.isin(self.matches["label"], long_shots)), None
        )
        return [tuple(shown[label][:count]) for label, count in zip(labels.tolist(), most.tolist(), strict=True)]

    @cached_property
    def _is_likely(self) -> np.ndarray:
        return np.isin(self.matches["label"], self.labels[self.scores >= _WORTH_POINTING])

    @cached_property
    def _likely_evidence(self) -> dict[int, list[Evidence]]:
        return evidence_by_label(self.passages_matched, take(self.matches, self._is_likely), self.span_selector)
