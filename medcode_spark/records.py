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


@dataclass(frozen=True, slots=True)
class Encounter:
    """An admission with its notes in reading order."""

    encounter_id: str
    notes: tuple[Note, ...]
    discharged_on: date | None = None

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
    evidence: tuple[Evidence, ...]
    flags: tuple[str, ...] = ()
    """Any of `parent`, `not_billable`, `excludes1`, `negated` and `family_history`."""

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"evidence": [passage._asdict() for passage in self.evidence]}
