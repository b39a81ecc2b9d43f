"""The ensemble as a coder, and its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, logit

from medcode_spark.coders.ensemble.settings import SavedEnsemble
from medcode_spark.coders.families import load_coder
from medcode_spark.coders.findings import Findings, SparseScored
from medcode_spark.coders.protocol import Coder, Scored, score_rows
from medcode_spark.manifest import Manifest, ModelParts
from medcode_spark.records import Code, Encounter, Evidence

_LEAST_SCORE = 0.001
ScoreRow = tuple[np.ndarray, np.ndarray]


def side_by_side(rows: Sequence[ScoreRow]) -> tuple[np.ndarray, np.ndarray]:
    """From each member's labels and scores for one encounter: all the labels, and (labels, members) scores."""
    labels = np.unique(np.concatenate([found for found, _ in rows]))
    scores = np.zeros((len(labels), len(rows)), np.float32)
    for member, (found, values) in enumerate(rows):
        scores[labels.searchsorted(found), member] = values
    return labels, scores


def inputs_of(scores: np.ndarray) -> np.ndarray:
    """Each member's logit, and whether it gave no score, which says little if the member lacks the code."""
    return np.hstack([logit(scores.clip(_LEAST_SCORE, 1 - _LEAST_SCORE)), scores == 0, np.ones((len(scores), 1))])


@dataclass(frozen=True, repr=False)
class EnsembleCoder:
    labels: Sequence[Code]
    members: Sequence[Coder]
    numbers: Sequence[np.ndarray]
    """For each member, the ensemble's number for each of its labels. Both are in ascending order."""
    weights: np.ndarray

    def score(self, encounters: Sequence[Encounter]) -> SparseScored:
        scored, findings = [member.score(encounters) for member in self.members], []
        for row, own in enumerate(zip(*(score_rows(one.scores) for one in scored), strict=True)):
            labels, scores = side_by_side(
                [(ours[found], values) for ours, (found, values) in zip(self.numbers, own, strict=True)]
            )
            combined = expit((inputs_of(scores) * self.weights).sum(1)).astype(np.float32)
            # Of the members that scored a code, the one with the largest weight gives its evidence.
            sources = ((scores > 0) * (1 + np.abs(self.weights[: len(scored)]))).argmax(1)
            findings.append(Findings(labels, combined, partial(self._evidence, scored, row, labels, sources)))
        return SparseScored.of(findings, len(self.labels))

    def _evidence(
        self,
        scored: Sequence[Scored],
        row: int,
        found: np.ndarray,
        sources: np.ndarray,
        labels: np.ndarray,
        most: np.ndarray,
    ) -> list[tuple[Evidence, ...]]:
        evidence: dict[int, tuple[Evidence, ...]] = {}
        for member, (own, ours) in enumerate(zip(scored, self.numbers, strict=True)):
            places = np.flatnonzero(sources[found.searchsorted(labels)] == member)
            passages = own.evidence(row, ours.searchsorted(labels[places]), most[places])
            evidence.update(zip(places.tolist(), passages, strict=True))
        return [evidence[place] for place in range(len(labels))]


def pack(members: Sequence[tuple[Manifest, Mapping[str, bytes]]], weights: np.ndarray) -> ModelParts:
    files = {}
    for number, (manifest, own) in enumerate(members):
        files[f"{number}-member.json"] = manifest.model_copy(update={"descriptions": ()}).model_dump_json().encode()
        files |= {f"{number}-{name}": data for name, data in own.items()}
    return SavedEnsemble(members=tuple(manifest.kind for manifest, _ in members), weights=weights.tolist()), files


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> EnsembleCoder:
    members, numbers = [], {code: number for number, code in enumerate(manifest.labels)}
    saved = manifest.settings.read_as(SavedEnsemble)
    for prefix in (f"{number}-" for number in range(len(saved.members))):
        own = {name.removeprefix(prefix): data for name, data in files.items() if name.startswith(prefix)}
        members.append(load_coder(Manifest.model_validate_json(own.pop("member.json")), own, bulk=bulk, device=device))
    ours = [np.array([numbers[code] for code in member.labels]) for member in members]
    return EnsembleCoder(manifest.labels, members, ours, np.array(saved.weights))
