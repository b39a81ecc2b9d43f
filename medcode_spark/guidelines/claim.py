"""The codes under consideration for one encounter, and the few ways in which a rule may change them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from medcode_spark.codes.releases import Calendar
from medcode_spark.codes.validity import is_icd
from medcode_spark.guidelines.facts import Facts
from medcode_spark.guidelines.tables import ICD10CM, CodeSet
from medcode_spark.records import Code, Evidence
from medcode_spark.text.assertions import Assertion


class Passage(NamedTuple):
    evidence: Evidence
    assertion: Assertion


@dataclass(repr=False, eq=False, slots=True)
class Candidate:
    system: str
    code: str
    score: float
    assigned: bool
    passages: Sequence[Passage] = ()
    """Best first. A rule that discounts some passages takes them out, unless none would be left."""
    flags: tuple[str, ...] = ()
    reason: str | None = None
    """Why a rule added it, or left it out though it reached the threshold."""
    rank: int | None = None
    is_left_out: bool = False

    @property
    def label(self) -> Code:
        return Code(self.system, self.code)


class Rule(NamedTuple):
    name: str
    """Also the flag of each code that it leaves out."""
    section: str
    """Of the ICD-10-CM Official Guidelines for Coding and Reporting."""
    apply: Callable[["Claim"], None]
    warns: bool = False
    """Where it is off, it still flags the codes that it would have left out."""


class Change(NamedTuple):
    rule: str
    code: Code
    assigned: bool


@dataclass(repr=False)
class Claim:
    candidates: list[Candidate]
    facts: Facts
    calendar: Calendar
    has_mentions: bool = True
    """Evidence is the very words that name a code, and not a window of text around them."""
    changes: list[Change] = field(default_factory=list)
    _rule: Rule | None = None
    _is_binding: bool = True

    def apply(self, rule: Rule, *, is_binding: bool) -> None:
        self._rule, self._is_binding = rule, is_binding
        rule.apply(self)

    @cached_property
    def doubted(self) -> list[Candidate]:
        """The coder's candidates that have a passage which is not plainly affirmed."""
        return [one for one in self.candidates if any(passage.assertion for passage in one.passages)]

    def assigned(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.assigned]

    def diagnoses(self, among: CodeSet | None = None) -> list[Candidate]:
        """The assigned ICD-10-CM codes."""
        own = (one for one in self.candidates if one.assigned and one.system == ICD10CM)
        return [one for one in own if among is None or one.code in among]

    def leave_out(self, candidate: Candidate, why: str, *, section: str | None = None) -> None:
        assert self._rule is not None
        if self._rule.name not in candidate.flags:
            candidate.flags += (self._rule.name,)
        # The guidelines are for ICD. A code of any other system is only flagged.
        if not self._is_binding or not is_icd(candidate.system):
            return
        if candidate.assigned:
            self.changes.append(Change(self._rule.name, candidate.label, False))
            candidate.reason = self._cited(why, section)
        candidate.assigned, candidate.is_left_out = False, True

    def add(self, code: str, sources: Sequence[Candidate], why: str, *, section: str | None = None) -> None:
        """Assigns a code on the evidence of others. It is as likely as the least likely of them."""
        assert self._rule is not None
        if not self._is_binding:
            return
        system, score = sources[0].system, min(source.score for source in sources)
        added = next((one for one in self.candidates if one.code == code and one.system == system), None)
        if added is None:
            self.candidates.append(added := Candidate(system, code, score, False))
        if not added.assigned:
            self.changes.append(Change(self._rule.name, added.label, True))
            added.assigned, added.is_left_out, added.flags, added.reason = True, False, (), self._cited(why, section)
            added.score = max(added.score, score)
            added.passages = list(dict.fromkeys(passage for source in sources for passage in source.passages[:1]))

    def _cited(self, why: str, section: str | None) -> str:
        assert self._rule is not None
        return f"{why} (guideline {section or self._rule.section})."
