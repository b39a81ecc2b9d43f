"""What a Python worker does to score a model against known codes and mentions."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from medcode_spark.coders.model import Model, in_batches
from medcode_spark.coders.protocol import Scored, score_rows
from medcode_spark.codes.releases import Calendar
from medcode_spark.evaluation.bootstrap import Bootstrap
from medcode_spark.evaluation.calibration import Calibration
from medcode_spark.evaluation.metrics import MetricAccumulator
from medcode_spark.evaluation.task import DEPTH, Extent, TaskAccumulator, worth_ranking
from medcode_spark.records import Case, Code, Evidence, Mention

OTHER_CODES = "(other)"
"""Stands for the codes that a rule added, and that are neither the model's nor gold."""
_MOST_PASSAGES = 8


class Evaluator:
    def __init__(
        self,
        model: Model,
        lacked: Sequence[Code],
        known: Collection[Code],
        seen: Collection[Code],
        *,
        only: Collection[Code] | None = None,
        cuts: Sequence[int] = (),
        calendar: Calendar | None = None,
        guidelines: bool = True,
    ) -> None:
        """`lacked` are the gold codes that are not among the model's. `only` hides all its other scores.

        With `guidelines`, the assigned codes are the final set that coding stores. Rankings are always the coder's own.
        """
        manifest = model.manifest
        self._model, self._only, self._guidelines = replace(model, calendar=calendar), only, guidelines
        self.codes = [*manifest.labels, *lacked, *(Code(system, OTHER_CODES) for system in manifest.systems)]
        self._numbers = {code: number for number, code in enumerate(self.codes)}
        self._systems = np.unique([code.system for code in self.codes], return_inverse=True)[1]
        self._shown = np.array([only is None or code in only for code in manifest.labels])
        self.accumulator, self.task = MetricAccumulator(self.codes, manifest.threshold), TaskAccumulator(known, seen)
        self.bootstrap, self.calibration = Bootstrap(), Calibration(cuts)

    def add(self, cases: Iterable[Case]) -> None:
        waiting = list(cases)
        for batch in in_batches([case.encounter for case in waiting]):
            scored, final = self._model.coder.score(batch), []
            own, waiting = waiting[: len(batch)], waiting[len(batch) :]
            for row, (labels, scores) in enumerate(score_rows(scored.scores)):
                shown = self._shown[labels] & batch[row].has_text
                assigned = self._add_case(own[row], scored, row, labels[shown], scores[shown])
                final.append(np.array(list(map(self._number_of, assigned)), int))
            gold = [np.array(sorted(map(self._number_of, case.codes)), int) for case in own]
            dense = (scored.scores if isinstance(scored.scores, np.ndarray) else scored.scores.toarray()) * self._shown
            dense[[not encounter.has_text for encounter in batch]] = 0
            self.bootstrap.add([case.patient_id for case in own], self.accumulator.add(dense, gold, final))
            self.calibration.add([sum(len(note.text) for note in one.notes) for one in batch], dense, gold)

    def export(self) -> tuple[bytes, str]:
        return b"".join(totals.tobytes() for totals in self._totals), json.dumps(self.task.sums)

    def merge(self, totals: bytes, sums: str) -> None:
        """Adds what another evaluator exported."""
        parts = np.split(np.frombuffer(totals), np.cumsum([own.size for own in self._totals])[:-1])
        for own, part in zip(self._totals, parts, strict=True):
            own += part.reshape(own.shape)
        self.task.merge(json.loads(sums))

    @property
    def _totals(self) -> list[np.ndarray]:
        return [self.accumulator.totals, self.bootstrap.totals, self.calibration.totals]

    def _number_of(self, code: Code) -> int:
        return self._numbers[code if code in self._numbers else Code(code.system, OTHER_CODES)]

    def _add_case(self, case: Case, scored: Scored, row: int, labels: np.ndarray, scores: np.ndarray) -> list[Code]:
        """Adds the CodiEsp task's counts, and returns the assigned codes."""
        manifest, order = self._model.manifest, np.argsort(-scores, kind="stable")
        labels, scores = labels[order], scores[order]
        systems, within_depth = self._systems[labels], np.zeros(len(labels), bool)
        for system in np.unique(systems):
            within_depth[np.flatnonzero(systems == system)[:DEPTH]] = True
        deep = [manifest.labels[label] for label in labels[within_depth].tolist()]
        submitted = worth_ranking(deep, scores[within_depth].tolist(), manifest.least_total)
        assigned = self._assigned(case, scored, row, labels, scores)
        self.task.add_codes(submitted, assigned, case.codes)
        if case.mentions:
            found = [Mention(code, place) for code, places in assigned.items() for place in places[:_MOST_PASSAGES]]
            self.task.add_spans([Extent.of(*one) for one in found], [Extent.of(*one) for one in case.mentions])
            self.task.add_tokens(case.encounter, found, case.mentions)
        return list(assigned)

    def _assigned(
        self, case: Case, scored: Scored, row: int, labels: np.ndarray, scores: np.ndarray
    ) -> dict[Code, Sequence[Evidence]]:
        manifest = self._model.manifest
        reached = labels[scores >= np.float32(manifest.threshold)]
        if not len(reached):
            return {}
        if not self._guidelines:
            evidence = scored.evidence(row, reached, np.full(len(reached), _MOST_PASSAGES))
            return {manifest.labels[label]: places for label, places in zip(reached.tolist(), evidence, strict=True)}
        final = self._model.decide(case.encounter, scored, row, labels, scores).assigned()
        shown = (one for one in final if self._only is None or one.label in self._only)
        return {one.label: [passage.evidence for passage in one.passages] for one in shown}
