"""The whole linker: from an encounter's notes to its codes' scores and their evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from medcode_spark.linking.candidates import best_of_each_code, by_code, stack, take, untrained_chances, weighed
from medcode_spark.linking.evidence import Pointer, evidence_by_label, for_evidence
from medcode_spark.linking.ranker import Ranker
from medcode_spark.linking.reader import Experience, Reader, Reading, Table
from medcode_spark.records import Encounter, Evidence
from medcode_spark.text.passages import passages_of

_WORTH_POINTING = 0.1


class Rankers(NamedTuple):
    matches: Ranker
    plain_matches: Ranker
    codes: Ranker


@dataclass(frozen=True, repr=False)
class Linker:
    reader: Reader
    experience: Experience
    rankers: Rankers | None
    pointer: Pointer | None

    def link(self, encounter: Encounter) -> "Links | None":
        readings: list[Reading] = []
        kept: list[Table] = []
        for passage in passages_of(encounter):
            reading = self.reader.read(passage, self.experience)
            if self.rankers:
                chances = [
                    ranker.chances(reading.features) for ranker in (self.rankers.matches, self.rankers.plain_matches)
                ]
            else:
                chances = [untrained_chances(self.reader.terms, reading)]
            kept = [best_of_each_code(stack([*kept, weighed(self.reader.terms, reading, len(readings), *chances)]))]
            readings.append(for_evidence(reading))
        if not readings:
            return None
        codes = by_code(kept[0])
        scores = self.rankers.codes.chances(codes) if self.rankers else codes["chance"]
        return Links(codes["label"], scores, readings, kept[0], self.pointer)


@dataclass(frozen=True, repr=False)
class Links:
    labels: np.ndarray
    scores: np.ndarray
    readings: list[Reading]
    matches: Table
    pointer: Pointer | None

    def evidence(self, labels: np.ndarray, most: np.ndarray) -> list[tuple[Evidence, ...]]:
        """A long shot is shown by its bare words, which costs far less than finding the mention's edges."""
        long_shots = self.matches["label"][~self._is_likely & np.isin(self.matches["label"], labels)]
        shown = self._likely_evidence | evidence_by_label(
            self.readings, take(self.matches, np.isin(self.matches["label"], long_shots)), None
        )
        return [tuple(shown[label][:count]) for label, count in zip(labels.tolist(), most.tolist(), strict=True)]

    @cached_property
    def _is_likely(self) -> np.ndarray:
        return np.isin(self.matches["label"], self.labels[self.scores >= _WORTH_POINTING])

    @cached_property
    def _likely_evidence(self) -> dict[int, list[Evidence]]:
        return evidence_by_label(self.readings, take(self.matches, self._is_likely), self.pointer)
