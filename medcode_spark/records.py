"""The small values that pass between layers."""

import re
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

# Over ten times the longest stays in intensive care. A longer encounter is refused whole, never cut.
MAX_ENCOUNTER_CHARS = 10_000_000
# A file of this name marks a folder of made-up data, so that results on it are labelled synthetic.
SYNTHETIC_MARKER = "SYNTHETIC.txt"
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


class Code(NamedTuple):
    system: str
    code: str


@dataclass(frozen=True, slots=True)
class Note:
    note_id: str
    text: str = field(repr=False)


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Encounter:
    """An admission with its notes in reading order."""

    encounter_id: str
    notes: tuple[Note, ...]
    discharged_on: date | None = None
    age: float | None = None
    """In years, at the start. Where this or the next two are None, the guidelines read them from the notes."""
    sex: str | None = None
    """`F` or `M`."""
    encounter_class: str | None = None
    """`inpatient`, `outpatient` or `emergency`."""

    @property
    def has_text(self) -> bool:
        return any(_LETTER_OR_DIGIT.search(note.text) for note in self.notes)


class Evidence(NamedTuple):
    """Half-open code-point offsets into one unmodified note."""

    note_id: str
    spans: tuple[tuple[int, int], ...]


class Mention(NamedTuple):
    """Where an annotator saw a code."""

    code: Code
    place: Evidence


@dataclass(frozen=True, slots=True, repr=False)
class Case:
    """An encounter with what is known to be true of it."""

    encounter: Encounter
    patient_id: str
    codes: frozenset[Code] = frozenset()
    mentions: tuple[Mention, ...] = ()


class Suggestion(NamedTuple):
    system: str
    code: str
    description: str | None
    score: float
    assigned: bool
    """It belongs in the final set: it reached the threshold, or a rule called for it, and no rule left it out."""
    evidence: tuple[Evidence, ...]
    flags: tuple[str, ...] = ()
    """The names of the rules that speak against it, such as `negated` or `excludes1`, and `parent`."""
    rank: int | None = None
    """Its place among the assigned diagnoses, or procedures. 1 is the principal one."""
    reason: str | None = None
    """Why a rule added it or left it out."""

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"evidence": [passage._asdict() for passage in self.evidence]}
