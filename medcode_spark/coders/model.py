"""A loaded model: any coder, with the threshold, guidelines and titles that turn its scores into suggestions."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from medcode_spark.coders.families import load_coder
from medcode_spark.coders.parents import Parents
from medcode_spark.coders.protocol import Coder, Scored, score_rows
from medcode_spark.coders.rulings import ClaimBuilder
from medcode_spark.codes import code_tree
from medcode_spark.codes.releases import Calendar
from medcode_spark.codes.titles import title_of
from medcode_spark.errors import InputError, ModelError
from medcode_spark.guidelines.claim import Candidate, Claim, Passage
from medcode_spark.manifest import Manifest, read_files, read_manifest
from medcode_spark.records import MAX_ENCOUNTER_CHARS, Code, Encounter, Evidence, Note, Suggestion
from medcode_spark.storage import Location
from medcode_spark.text.assertions import Assertion

if TYPE_CHECKING:
    from medcode_spark.text.out_of_vocabulary import OutOfVocabularyRate

DEFAULT_SCORE_FLOOR = 0.01
_PASSAGES_IF_ASSIGNED, _PASSAGES_FOR_RULES = 3, 20
_BATCH_ENCOUNTERS, _BATCH_CHARS = 128, 1_500_000


class Ranking(NamedTuple):
    """One encounter's suggestions, a column for each of their fields."""

    system: Sequence[str] = ()
    code: Sequence[str] = ()
    description: Sequence[str | None] = ()
    score: Sequence[float] = ()
    assigned: Sequence[bool] = ()
    evidence: Sequence[tuple[Evidence, ...]] = ()
    flags: Sequence[tuple[str, ...]] = ()
    rank: Sequence[int | None] = ()
    reason: Sequence[str | None] = ()


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    coder: Coder = field(repr=False)
    calendar: Calendar | None = None
    """The releases that say what is billable. None for the built-in ones."""

    @classmethod
    def load(
        cls, folder: Location, *, bulk: bool = False, device: str | None = None, calendar: Calendar | None = None
    ) -> "Model":
        """`bulk` spends seconds on look-up tables that make each encounter several times cheaper.

        `device` names a torch device, such as `cuda:0`, for the heavy steps.
        """
        manifest = read_manifest(folder)
        model = cls(manifest, load_coder(manifest, read_files(folder, manifest), bulk=bulk, device=device), calendar)
        ((_, trial),) = score_rows(model.coder.score([Encounter("", (Note("", "a trial run"),))]).scores)
        if not np.isfinite(trial).all():
            raise ModelError(f"{folder} gives scores that are not numbers. Train it again.")
        return model

    @property
    def score_floor(self) -> float:
        """The lowest score that is kept by default. Never above the threshold."""
        return min(DEFAULT_SCORE_FLOOR, self.manifest.threshold)

    def suggest(
        self, encounters: Iterable[Encounter], *, min_score: float | None = None, top: int | None = None
    ) -> list[list[Suggestion]]:
        """For each encounter, its codes best first. One without text gets none."""
        with without_collector():
            return [list(map(Suggestion, *columns)) for columns in self.rank(encounters, min_score=min_score, top=top)]

    def rank(
        self,
        encounters: Iterable[Encounter],
        *,
        min_score: float | None = None,
        top: int | None = None,
        plain: bool = False,
    ) -> Iterator[Ranking]:
        """As `suggest`, in columns. `plain` gives the coder's own scores, with no parents and no guidelines."""
        floor = np.float32(self.score_floor if min_score is None else min_score)
        for batch in in_batches(encounters):
            scored = self.coder.score(batch)
            for row, (labels, scores) in enumerate(score_rows(scored.scores)):
                if not np.isfinite(scores).all():
                    raise ModelError("The model gave a score that is not a number. Train it again.")
                if not batch[row].has_text:
                    yield Ranking()
                    continue
                # The final set must not depend on how many suggestions the caller wants to see.
                kept = _best_first(scores, min(floor, np.float32(self.manifest.threshold)))
                candidates = self._candidates(batch[row], scored, row, labels[kept], scores[kept], plain)
                yield self._ranking([one for one in candidates if np.float32(one.score) >= floor], top)

    def decide(self, encounter: Encounter, scored: Scored, row: int, labels: np.ndarray, scores: np.ndarray) -> Claim:
        """What the guidelines make of the labels that reach the threshold, out of one row of the coder's scores."""
        kept = _best_first(scores, np.float32(self.manifest.threshold))
        return self._claim(encounter, scored, row, labels[kept], scores[kept], labels[kept])

    def _candidates(
        self, encounter: Encounter, scored: Scored, row: int, labels: np.ndarray, scores: np.ndarray, plain: bool
    ) -> list[Candidate]:
        if plain:
            threshold, found = np.float32(self.manifest.threshold), []
            for label, score, evidence in zip(labels, scores, self._evidence(scored, row, labels, scores), strict=True):
                (system, code), passages = self.manifest.labels[label], [Passage(one, Assertion(0)) for one in evidence]
                found.append(Candidate(system, code, float(score), bool(score >= threshold), passages))
            return found
        shown, is_parent = labels, np.zeros(len(labels), bool)
        if self.manifest.parents:
            places, shown, is_parent = self._parents.insert(labels, scores)
            labels, scores = labels[places], scores[places]
        candidates = self._claim(encounter, scored, row, labels, scores, shown).candidates
        for at in np.flatnonzero(is_parent).tolist():
            if not candidates[at].assigned:
                candidates[at].flags = ("parent", *candidates[at].flags)
        return candidates

    def _claim(
        self, encounter: Encounter, scored: Scored, row: int, labels: np.ndarray, scores: np.ndarray, shown: np.ndarray
    ) -> Claim:
        """Each of `shown` has the score and the evidence of the label in its place."""

        def all_evidence(places: np.ndarray) -> list[tuple[Evidence, ...]]:
            return scored.evidence(row, labels[places], np.full(len(places), _PASSAGES_FOR_RULES))

        return self._builder.decide(encounter, shown, scores, self._evidence(scored, row, labels, scores), all_evidence)

    def _evidence(self, scored: Scored, row: int, labels: np.ndarray, scores: np.ndarray) -> list[tuple[Evidence, ...]]:
        reached = scores >= np.float32(self.manifest.threshold)
        return scored.evidence(row, labels, np.where(reached, _PASSAGES_IF_ASSIGNED, 1))

    def _ranking(self, candidates: list[Candidate], top: int | None) -> Ranking:
        """`top` keeps the assigned codes before any other. What is kept is in order of score."""
        if top is not None:
            candidates = sorted(candidates, key=lambda one: (not one.assigned, -one.score))[:top]
        candidates.sort(key=lambda one: -one.score)
        rows = [
            (
                one.system,
                one.code,
                self._titles[key] if (key := (one.system, one.code)) in self._titles else added_title(one.label),
                one.score,
                one.assigned,
                tuple(passage.evidence for passage in one.passages[: _PASSAGES_IF_ASSIGNED if one.assigned else 1]),
                one.flags,
                one.rank,
                one.reason,
            )
            for one in candidates
        ]
        return Ranking(*zip(*rows, strict=True))

    @cached_property
    def out_of_vocabulary(self) -> "OutOfVocabularyRate | None":
        if not self.manifest.profile:
            return None
        from medcode_spark.text.out_of_vocabulary import OutOfVocabularyRate  # it imports numba, which takes a second

        return OutOfVocabularyRate(self.manifest.profile)

    @cached_property
    def _builder(self) -> ClaimBuilder:
        return ClaimBuilder(self.manifest, self.calendar or Calendar.of(None, self.manifest.systems))

    @cached_property
    def _parents(self) -> Parents:
        return Parents(self.manifest.labels, self.manifest.threshold)

    @cached_property
    def _titles(self) -> dict[tuple[str, str], str | None]:
        return dict(zip(self.manifest.labels, self.manifest.descriptions, strict=True))


def added_title(code: Code) -> str | None:
    """For a code that a rule added, which need not be among the model's labels. It may be a retired one."""
    return (code_tree.title_of(code.code) if code.system == "ICD10CM" else None) or title_of(code)


def _best_first(scores: np.ndarray, floor: np.float32) -> np.ndarray:
    kept = np.flatnonzero(scores >= floor)
    return kept[np.argsort(-scores[kept], kind="stable")]


@contextmanager
def without_collector() -> Iterator[None]:
    """Suggestions are many small tuples with no cycles, and looking for cycles in them takes a quarter of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def in_batches(encounters: Iterable[Encounter]) -> Iterator[list[Encounter]]:
    """Large enough for efficient matrix products, and small enough to bound memory."""
    batch: list[Encounter] = []
    chars = 0
    for encounter in encounters:
        size = sum(len(note.text) for note in encounter.notes)
        if size > MAX_ENCOUNTER_CHARS:
            raise InputError(
                f"Encounter {encounter.encounter_id} has {size:,} characters; the limit is {MAX_ENCOUNTER_CHARS:,}."
            )
        if batch and (len(batch) == _BATCH_ENCOUNTERS or chars + size > _BATCH_CHARS):
            yield batch
            batch, chars = [], 0
        batch.append(encounter)
        chars += size
    if batch:
        yield batch
