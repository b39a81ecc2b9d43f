"""The whole linker: from an encounter's notes to its codes' scores and their evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from medcode_spark.coders.findings import Findings, best_mentions
from medcode_spark.coders.linker import candidates
from medcode_spark.coders.linker.candidates import stack, take
from medcode_spark.coders.linker.evidence import SpanSelector, evidence_by_label, for_evidence
from medcode_spark.coders.linker.features import CandidateGenerator, FeatureTable, FoldStatistics, PassageMatches
from medcode_spark.coders.linker.ranker import Ranker
from medcode_spark.records import Encounter, Evidence
from medcode_spark.text.passages import passages_of

MIN_SCORE_FOR_EDGES = 0.1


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

    def findings(self, encounter: Encounter) -> Findings:
        matched_passages: list[PassageMatches] = []
        kept: list[FeatureTable] = []
        for passage in passages_of(encounter):
            matched = self.generator.match(passage, self.statistics)
            if self.rankers:
                rankers = self.rankers.matches, self.rankers.plain_matches
                scores = [ranker.probabilities(matched.features) for ranker in rankers]
            else:
                scores = [candidates.untrained_probabilities(self.generator.terms, matched)]
            scored = candidates.scored_matches(self.generator.terms, matched, len(matched_passages), *scores)
            kept = [candidates.best_of_each_code(stack([*kept, scored]))]
            matched_passages.append(for_evidence(matched))
        if not matched_passages:
            return best_mentions(())
        codes = candidates.by_code(kept[0])
        by_code = self.rankers.codes.probabilities(codes) if self.rankers else codes["score"]
        links = Links(codes["label"], by_code, matched_passages, kept[0], self.span_selector)
        return Findings(links.labels, links.scores, links.evidence)


@dataclass(frozen=True, repr=False)
class Links:
    labels: np.ndarray
    scores: np.ndarray
    matched_passages: list[PassageMatches]
    matches: FeatureTable
    span_selector: SpanSelector | None

    def evidence(self, labels: np.ndarray, most: np.ndarray) -> list[tuple[Evidence, ...]]:
        """An unlikely code shows its matched words alone, which costs far less than finding the mention's edges."""
        unlikely = self.matches["label"][~self._is_likely & np.isin(self.matches["label"], labels)]
        shown = self._likely_evidence | evidence_by_label(
            self.matched_passages, take(self.matches, np.isin(self.matches["label"], unlikely)), None
        )
        return [tuple(shown[label][:count]) for label, count in zip(labels.tolist(), most.tolist(), strict=True)]

    @cached_property
    def _is_likely(self) -> np.ndarray:
        return np.isin(self.matches["label"], self.labels[self.scores >= MIN_SCORE_FOR_EDGES])

    @cached_property
    def _likely_evidence(self) -> dict[int, list[Evidence]]:
        return evidence_by_label(self.matched_passages, take(self.matches, self._is_likely), self.span_selector)
