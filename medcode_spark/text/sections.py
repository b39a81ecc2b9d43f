"""The sections of a note: which heading governs each stretch of its text."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import NamedTuple

from medcode_spark.text import patterns
from medcode_spark.text.headings import BODY_SYSTEM, UNKNOWN, Heading, find_headings


class Section(StrEnum):
    """The kinds of section. `patterns/headings.txt` lists the headings of each."""

    NONE = auto()
    CHIEF_COMPLAINT = auto()
    PRESENT_ILLNESS = auto()
    PAST_MEDICAL_HISTORY = auto()
    PAST_SURGICAL_HISTORY = auto()
    FAMILY_HISTORY = auto()
    SOCIAL_HISTORY = auto()
    PROBLEM_LIST = auto()
    MEDICATIONS = auto()
    ALLERGIES = auto()
    REVIEW_OF_SYSTEMS = auto()
    EXAMINATION = auto()
    RESULTS = auto()
    ASSESSMENT = auto()
    PLAN = auto()
    ADMISSION_DIAGNOSIS = auto()
    PRINCIPAL_DIAGNOSIS = auto()
    FINAL_DIAGNOSIS = auto()
    DIFFERENTIAL = auto()
    PROCEDURES = auto()
    INDICATION = auto()
    OPERATIVE_DETAIL = auto()
    FINDINGS = auto()
    COMPLICATIONS = auto()
    HOSPITAL_COURSE = auto()
    INSTRUCTIONS = auto()
    OTHER = auto()


class SectionSpan(NamedTuple):
    """A stretch of one section. Its heading runs from `start` to `body`, and its text from there to `end`."""

    start: int
    body: int
    end: int
    section: Section


_DIAGNOSES = {Section.ASSESSMENT, Section.FINAL_DIAGNOSIS, Section.PRINCIPAL_DIAGNOSIS}
# These go through the problems one by one, and each problem may have headings of its own.
_BY_PROBLEM = {*_DIAGNOSES, Section.HOSPITAL_COURSE, Section.PROBLEM_LIST, Section.PLAN}
_BEFORE_EXAMINATION = {Section.FAMILY_HISTORY, Section.SOCIAL_HISTORY, Section.MEDICATIONS, Section.ALLERGIES}
# These have no sub-headings, so an unknown heading ends them.
_PLAIN = {
    *_BEFORE_EXAMINATION,
    Section.CHIEF_COMPLAINT,
    Section.PAST_SURGICAL_HISTORY,
    Section.ADMISSION_DIAGNOSIS,
    Section.PRINCIPAL_DIAGNOSIS,
    Section.FINAL_DIAGNOSIS,
    Section.DIFFERENTIAL,
    Section.PROCEDURES,
    Section.COMPLICATIONS,
}
_LONGEST_ACRONYM, _LONGEST_PROCEDURE_LIST = 6, 600
_NUMBER = re.compile(r"(?<!\S)(?:#(\d\d?)\b|(\d\d?)[.)](?=\s))")
_HASH_ITEM = re.compile(r"(?<=\n)[ \t]*+#(?! ?\d)")
_PARAGRAPH = re.compile(r"\n[ \t]*+\n(?=[^\s•*-])")
_PLAIN_LINE = re.compile(r"\n(?=[A-Z])")
_VISIBLE = re.compile(r"\S")
_NARRATIVE = re.compile(r"\b(?:was|were) (?:then )?(?:brought|taken|placed|prepped|obtained|made|inserted)\b", re.I)


def find_sections(text: str) -> list[SectionSpan]:
    """Stretches that cover the whole text, in order. Line breaks must be "\\n"."""
    openings = [(0, 0, Section.NONE), *_Outline(text).openings()]
    ends = [start for start, _, _ in openings[1:]] + [len(text)]
    spans = [SectionSpan(start, body, end, kind) for (start, body, kind), end in zip(openings, ends, strict=True)]
    return [span._replace(section=Section.OPERATIVE_DETAIL) if _narrates(text, span) else span for span in spans]


def _narrates(text: str, span: SectionSpan) -> bool:
    """ "Procedure" heads both the name of an operation and the account of it."""
    if span.section != Section.PROCEDURES:
        return False
    steps = len(_NARRATIVE.findall(text, span.body, span.end))
    return steps > (0 if span.end - span.body > _LONGEST_PROCEDURE_LIST else 1)


class _Outline:
    """Walks through the headings, and tells those that open a section from those within one."""

    def __init__(self, text: str) -> None:
        self._text, self._headings = text, find_headings(text)
        self._section, self._opener = Section.NONE, Heading(0, 0, UNKNOWN, "", True, False, False, False)
        self._problem_number = 0
        self._counts = Counter(heading.kind for heading in self._headings)
        conclusions = (one for one in self._headings if one.kind in _BY_PROBLEM - {Section.PLAN} and not _of_study(one))
        self._last_conclusion = max((one.start for one in conclusions), default=-1)

    def openings(self) -> Iterator[tuple[int, int, Section]]:
        """For each stretch: where its heading starts, where its text starts, and its section."""
        known = [one.start for one in self._headings if one.kind not in (UNKNOWN, BODY_SYSTEM)]
        limits, read = dict(zip(known, [*known[1:], len(self._text)], strict=False)), 0
        for heading in self._headings:
            if heading.kind in (UNKNOWN, BODY_SYSTEM):
                if section := self._named_in_context(heading):
                    self._section = section
                    yield heading.start, heading.end, section
                elif section := self._implied_by(heading):
                    self._section = section
                    yield heading.start, heading.start, section
                continue
            if self._is_subheading(heading):
                continue
            section, limit = Section(heading.kind), limits[heading.start]
            if self._section in _BY_PROBLEM and section != self._section:
                self._count_problems(read, heading.start)
                next_problem = self._next_problem(heading, limit)
                if next_problem is not None or self._is_minor(heading):
                    if next_problem is None or not self._quotes_study(heading):
                        yield heading.start, heading.end, section
                    if next_problem is not None:
                        yield next_problem, next_problem, self._section
                    read = next_problem or limit
                    continue
            yield heading.start, heading.end, section
            self._section, self._opener, self._problem_number, read = section, heading, 0, heading.end

    def _named_in_context(self, label: Heading) -> Section | None:
        """The section of a label that is a heading only in some places, such as "Secondary:" among diagnoses."""
        is_first = label.name in patterns.phrases("headings", "first diagnosis")
        if is_first or label.name in patterns.phrases("headings", "further diagnoses"):
            if self._section in (Section.FINAL_DIAGNOSIS, Section.PRINCIPAL_DIAGNOSIS):
                return Section.PRINCIPAL_DIAGNOSIS if is_first else Section.FINAL_DIAGNOSIS
            return self._section if self._section in (Section.ASSESSMENT, Section.ADMISSION_DIAGNOSIS) else None
        is_account = label.starts_line and label.name in patterns.phrases("headings", "account")
        return Section.OPERATIVE_DETAIL if is_account and self._counts[Section.PROCEDURES] else None

    def _quotes_study(self, heading: Heading) -> bool:
        return self._section == Section.HOSPITAL_COURSE and _of_study(heading) and self._is_minor(heading)

    def _implied_by(self, label: Heading) -> Section | None:
        if label.kind == BODY_SYSTEM:
            return Section.EXAMINATION if self._section in _BEFORE_EXAMINATION and label.starts_line else None
        after_blank_line = not self._text[max(label.start - 3, 0) : label.start].rpartition("\n")[0][-1:].strip()
        if not (self._section in _PLAIN and label.prominent and label.starts_line and after_blank_line):
            return None
        is_first_line = not _VISIBLE.search(self._text, self._opener.end, label.start)
        names_relative = not patterns.phrases("cues", "relative").isdisjoint(label.name.split())
        if label.in_list or is_first_line or names_relative or len(label.name) <= _LONGEST_ACRONYM:
            return None
        return Section.OTHER

    def _is_subheading(self, heading: Heading) -> bool:
        if self._section == Section.RESULTS and _of_study(heading):
            return heading.start < self._last_conclusion or self._is_minor(heading)
        if heading.kind == Section.ALLERGIES and self._section in {*_BY_PROBLEM, Section.PAST_MEDICAL_HISTORY}:
            return heading.in_list or (self._is_minor(heading) and not heading.has_colon)  # It is a diagnosis here.
        if heading.kind == Section.ALLERGIES and self._section == Section.REVIEW_OF_SYSTEMS:
            return heading.name == "allergy" or self._is_minor(heading)
        if heading.name == "education" and self._section == Section.SOCIAL_HISTORY:
            return True
        if heading.kind == Section.OTHER and self._section in (Section.EXAMINATION, Section.SOCIAL_HISTORY):
            return self._is_minor(heading)
        return False

    def _is_minor(self, heading: Heading) -> bool:
        """Whether it is written less prominently than the heading of the present section."""
        opener = self._opener
        return heading.in_list > opener.in_list or heading.prominent < opener.prominent

    def _count_problems(self, start: int, end: int) -> None:
        for number in _NUMBER.finditer(self._text, start, end):
            if int(number[1] or number[2]) == self._problem_number + 1:
                self._problem_number += 1

    def _next_problem(self, heading: Heading, limit: int) -> int | None:
        """Where the list of problems goes on, if this heading belongs to one problem only."""
        first = _VISIBLE.search(self._text, heading.end, limit)
        concludes = heading.kind in _DIAGNOSES and not self._quotes_study(heading)
        if first is None or concludes or heading.prominent > self._opener.prominent:
            return None
        own_number = 0
        for number in _NUMBER.finditer(self._text, heading.end, limit) if self._problem_number else ():
            value, is_indented = int(number[1] or number[2]), self._text[number.start() - 2 : number.start()] == "  "
            ends_own_list = self._text[number.start() - 2 : number.start()] == "\n\n" and self._counts[heading.kind] > 1
            if value == own_number + 1 and not (ends_own_list and value == self._problem_number + 1):
                own_number = value
            elif value == self._problem_number + 1 and not (is_indented and own_number):
                return number.start()
        if item := _HASH_ITEM.search(self._text, first.end(), limit):
            return item.start()
        repeats = heading.kind in (Section.PLAN, Section.DIFFERENTIAL) and self._counts[heading.kind] > 1
        if self._problem_number == 0 and (heading.in_list or (repeats and limit < len(self._text))):
            gap = _PARAGRAPH.search(self._text, first.end(), limit) or _PLAIN_LINE.search(
                self._text, first.end(), limit
            )
            return gap.end() if gap else None
        return None


def _of_study(heading: Heading) -> bool:
    return heading.name in patterns.phrases("headings", "of a study")
