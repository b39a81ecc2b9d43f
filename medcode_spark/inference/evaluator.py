"""What a Python worker does to score a model against known codes and mentions."""

import json
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from medcode_spark.coders.model import Model, in_batches
from medcode_spark.coders.protocol import Scored, score_rows
from medcode_spark.evaluation.bootstrap import Bootstrap
from medcode_spark.evaluation.calibration import Calibration
from medcode_spark.evaluation.metrics import MetricAccumulator
from medcode_spark.evaluation.task import DEPTH, Extent, TaskAccumulator, worth_ranking
from medcode_spark.records import Case, Code, Mention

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
    ) -> None:
        """`lacked` are the gold codes that are not among the model's. `only` hides all its other scores."""
        self._model, self.codes = model, [*model.manifest.labels, *lacked]
        self._numbers = {code: number for number, code in enumerate(self.codes)}
        self._systems = np.unique([code.system for code in self.codes], return_inverse=True)[1]
        self._shown = np.array([only is None or code in only for code in model.manifest.labels])
        self.accumulator, self.task = (
            MetricAccumulator(self.codes, model.manifest.threshold),
            TaskAccumulator(known, seen),
        )
        self.bootstrap, self.calibration = Bootstrap(), Calibration(cuts)

    def add(self, cases: Iterable[Case]) -> None:
        waiting = list(cases)
        for batch in in_batches([case.encounter for case in waiting]):
            scored = self._model.coder.score(batch)
            own, waiting = waiting[: len(batch)], waiting[len(batch) :]
            gold = [np.array(sorted(map(self._numbers.__getitem__, case.codes)), int) for case in own]
            dense = (scored.scores if isinstance(scored.scores, np.ndarray) else scored.scores.toarray()) * self._shown
            dense[[not encounter.notes for encounter in batch]] = 0
            self.bootstrap.add([case.patient_id for case in own], self.accumulator.add(dense, gold))
            self.calibration.add([sum(len(note.text) for note in one.notes) for one in batch], dense, gold)
            for row, (labels, scores) in enumerate(score_rows(scored.scores)):
                self._add_case(own[row], scored, row, labels[self._shown[labels]], scores[self._shown[labels]])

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

    def _add_case(self, case: Case, scored: Scored, row: int, labels: np.ndarray, scores: np.ndarray) -> None:
        manifest, order = self._model.manifest, np.argsort(-scores, kind="stable")
        ranked, assigned = labels[order], labels[order][scores[order] >= np.float32(manifest.threshold)]
        systems = self._systems[ranked]
        within_depth = np.zeros(len(ranked), bool)
        for system in np.unique(systems):
            within_depth[np.flatnonzero(systems == system)[:DEPTH]] = True
        codes = [manifest.labels[label] for label in assigned.tolist()]
        deep = [manifest.labels[label] for label in ranked[within_depth].tolist()]
        submitted = worth_ranking(deep, scores[order][within_depth].tolist(), manifest.least_total)
        self.task.add_codes(submitted, codes, case.codes)
        if case.mentions:
            evidence = scored.evidence(row, assigned, np.full(len(assigned), _MOST_PASSAGES))
            found = [Mention(code, place) for code, places in zip(codes, evidence, strict=True) for place in places]
            self.task.add_spans([Extent.of(*one) for one in found], [Extent.of(*one) for one in case.mentions])
            self.task.add_tokens(case.encounter, found, case.mentions)
