"""A loaded model: any coder, with the threshold and titles that turn its scores into suggestions."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from medcode_spark.coders.families import load_coder
from medcode_spark.coders.flags import Flagger
from medcode_spark.coders.parents import Parents
from medcode_spark.coders.protocol import Coder, Scored, score_rows
from medcode_spark.codes.releases import Calendar
from medcode_spark.errors import InputError, ModelError
from medcode_spark.manifest import Manifest, read_files, read_manifest
from medcode_spark.records import MAX_ENCOUNTER_CHARS, Encounter, Evidence, Note, Suggestion
from medcode_spark.storage import Location

if TYPE_CHECKING:
    from medcode_spark.text.out_of_vocabulary import OutOfVocabularyRate

DEFAULT_SCORE_FLOOR = 0.01
_PASSAGES_IF_ASSIGNED, _PASSAGES_FOR_FLAGS = 3, 20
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
        parents: bool = True,
    ) -> Iterator[Ranking]:
        """As `suggest`, in columns, which saves an object for each code."""
        floor = self.score_floor if min_score is None else min_score
        for batch in in_batches(encounters):
            scored = self.coder.score(batch)
            for row, (labels, scores) in enumerate(score_rows(scored.scores)):
                if not np.isfinite(scores).all():
                    raise ModelError("The model gave a score that is not a number. Train it again.")
                if not batch[row].has_text:
                    yield Ranking()
                    continue
                kept = np.flatnonzero(scores >= floor)
                kept = kept[np.argsort(-scores[kept], kind="stable")]
                yield self._ranking(batch[row], scored, row, labels[kept], scores[kept], top, parents)

    def _ranking(
        self,
        encounter: Encounter,
        scored: Scored,
        row: int,
        labels: np.ndarray,
        scores: np.ndarray,
        top: int | None,
        parents: bool,
    ) -> Ranking:
        shown, is_parent = labels, np.zeros(len(labels), bool)
        if parents and self.manifest.parents:
            places, shown, is_parent = self._parents.insert(labels, scores)
            labels, scores = labels[places], scores[places]
        labels, scores, shown, is_parent = labels[:top], scores[:top], shown[:top], is_parent[:top]
        assigned = scores >= np.float32(self.manifest.threshold)
        evidence = scored.evidence(row, labels, np.where(assigned, _PASSAGES_IF_ASSIGNED, 1))
        systems, codes, descriptions = self._label_columns[:, shown].tolist()

        def all_evidence(places: np.ndarray) -> list[tuple[Evidence, ...]]:
            return scored.evidence(row, labels[places], np.full(len(places), _PASSAGES_FOR_FLAGS))

        flags = self._flagger.flags(encounter, shown, assigned, evidence, all_evidence)
        for at in np.flatnonzero(is_parent).tolist():
            flags[at] = ("parent", *flags[at])
        return Ranking(systems, codes, descriptions, scores.tolist(), assigned.tolist(), evidence, flags)

    @cached_property
    def out_of_vocabulary(self) -> "OutOfVocabularyRate | None":
        if not self.manifest.profile:
            return None
        from medcode_spark.text.out_of_vocabulary import OutOfVocabularyRate  # it imports numba, which takes a second

        return OutOfVocabularyRate(self.manifest.profile)

    @cached_property
    def _flagger(self) -> Flagger:
        return Flagger(self.manifest, self.calendar or Calendar.of(None, self.manifest.systems))

    @cached_property
    def _parents(self) -> Parents:
        return Parents(self.manifest.labels, self.manifest.threshold)

    @cached_property
    def _label_columns(self) -> np.ndarray:
        return np.array([*zip(*self.manifest.labels, strict=True), self.manifest.descriptions], object)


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
