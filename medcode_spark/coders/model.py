"""A loaded model: any coder, with the threshold and titles that turn its scores into suggestions."""

import gc
import importlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from medcode_spark.coders.manifest import Manifest, read_files, read_manifest
from medcode_spark.coders.protocol import Coder
from medcode_spark.errors import InputError, ModelError
from medcode_spark.records import MAX_ENCOUNTER_CHARS, Encounter, Evidence, Note, Suggestion
from medcode_spark.storage import Location

# A kind's module has `load(manifest, files, *, bulk, device)`. It is imported only when a model needs it.
KINDS = {"mvc": "medcode_spark.coders.mvc"}
DEFAULT_SCORE_FLOOR = 0.01
_PASSAGES_IF_ASSIGNED = 3
_BATCH_ENCOUNTERS, _BATCH_CHARS = 128, 1_500_000


class Ranking(NamedTuple):
    """One encounter's suggestions, a column for each of their fields."""

    system: Sequence[str] = ()
    code: Sequence[str] = ()
    description: Sequence[str | None] = ()
    score: Sequence[float] = ()
    assigned: Sequence[bool] = ()
    evidence: Sequence[tuple[Evidence, ...]] = ()


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    coder: Coder = field(repr=False)

    @classmethod
    def load(cls, folder: Location, *, bulk: bool = False, device: str | None = None) -> "Model":
        """`bulk` spends seconds on look-up tables that make each encounter several times cheaper.

        `device` names a torch device, such as `cuda:0`, for the heavy steps.
        """
        manifest = read_manifest(folder)
        if manifest.kind not in KINDS:
            raise ModelError(f"{folder} is a model of kind {manifest.kind!r}. Upgrade medcode-spark to use it.")
        module = importlib.import_module(KINDS[manifest.kind])
        model = cls(manifest, module.load(manifest, read_files(folder, manifest), bulk=bulk, device=device))
        if not np.isfinite(model.coder.score([Encounter("", (Note("", "a trial run"),))]).scores).all():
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
        self, encounters: Iterable[Encounter], *, min_score: float | None = None, top: int | None = None
    ) -> Iterator[Ranking]:
        """As `suggest`, in columns, which saves an object for each code."""
        floor = self.score_floor if min_score is None else min_score
        threshold = np.float32(self.manifest.threshold)
        for batch in in_batches(encounters):
            scored = self.coder.score(batch)
            if not np.isfinite(scored.scores).all():
                raise ModelError("The model gave a score that is not a number. Train it again.")
            for row, scores in enumerate(scored.scores):
                if not batch[row].has_text:
                    yield Ranking()
                    continue
                kept = np.flatnonzero(scores >= floor)
                kept = kept[np.argsort(-scores[kept], kind="stable")][:top]
                assigned = scores[kept] >= threshold
                evidence = scored.evidence(row, kept, np.where(assigned, _PASSAGES_IF_ASSIGNED, 1))
                systems, codes, descriptions = self._label_columns[:, kept].tolist()
                yield Ranking(systems, codes, descriptions, scores[kept].tolist(), assigned.tolist(), evidence)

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
