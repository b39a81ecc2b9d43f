"""What the review page and the notebook chart show."""

from dataclasses import dataclass, field
from typing import Literal

from medcode_spark.records import Code

Action = Literal["accept", "reject", "add", "undo"]
Place = tuple[float | str, str]
"""A place in the worklist: the value that it is sorted by, and an encounter's id. It holds as rows leave the list."""


@dataclass(frozen=True, kw_only=True)
class WorklistRow:
    """An encounter and its disagreements before review. The lists hold `SYSTEM CODE`."""

    encounter_id: str
    patient_id: str
    discharged_on: str | None
    status: str
    stale: bool
    run_id: str | None
    model_digest: str | None
    input_hash: str | None
    threshold: float | None
    best_score: float | None
    billed: list[str]
    not_billed: list[str]
    little_support: list[str]
    undecided: int
    decisions: dict[str, Action]
    """The decision that holds on each decided code."""
    place: Place | None = None

    @property
    def billed_codes(self) -> list[Code]:
        return [Code(*key.rsplit(" ", 1)) for key in self.billed]


@dataclass(frozen=True, kw_only=True)
class ShownNote:
    note_id: str
    category: str | None
    written_at: str | None
    text: str | None = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Passage:
    note_id: str
    spans: list[list[int]]


@dataclass(frozen=True, kw_only=True)
class ShownCode:
    """A code that is suggested, billed, decided or found by a search, as it stands before review."""

    system: str
    code: str
    title: str | None
    heading: bool = False
    """It is a category, which cannot be billed."""
    score: float | None = None
    assigned: bool = False
    rank: int | None = None
    principal: bool = False
    left_out: bool = False
    reason: str | None = None
    flags: list[str] = field(default_factory=list)
    long_shot: bool = False
    billed: bool = False
    not_billed: bool = False
    """It is assigned, and a bill that it can be compared with lacks it."""
    little_support: bool = False
    model_lacks_it: bool = False
    evidence: list[Passage] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Decision:
    """One reviewer's decision on one code, with the result and the notes that they saw."""

    encounter_id: str
    system: str
    code: str
    decision: Action
    reviewer: str
    run_id: str | None = None
    model_digest: str | None = None
    input_hash: str | None = None
    score: float | None = None


@dataclass(frozen=True, kw_only=True)
class ShownEncounter:
    row: WorklistRow
    input_hash: str
    """Of `notes`. It differs from the row's if they have changed since they were coded."""
    notes: list[ShownNote]
    codes: list[ShownCode]
    """The assigned codes in rank order, diagnoses first, and then the others by score."""
    decisions: list[Decision]
    """Each reviewer's, oldest first. The last one on a code holds."""


@dataclass(frozen=True, kw_only=True)
class LatestState:
    """An encounter as the lakehouse has it now, which may be newer than what the page shows."""

    input_hash: str | None
    decisions: list[Decision]
    codes: list[ShownCode]
    """The decided codes, with their titles."""
