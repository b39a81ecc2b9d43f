"""How likely a mention is to be coded, from where it stands.

A coder starts from the provider's final statement of diagnoses, and reads the rest of the note for detail and for
conditions that bear on the care (guidelines III and IV.J). The scores are set by that order, not fitted to any data.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from medcode_spark.guidelines.tables import code_set
from medcode_spark.text.document import Document, Sentence
from medcode_spark.text.sections import Section

PRINCIPAL, FINAL, PROBLEM, REPORTED, THRESHOLD, DISCUSSED, PASSING = 0.97, 0.93, 0.88, 0.7, 0.5, 0.35, 0.15

_STATEMENTS = {Section.PRINCIPAL_DIAGNOSIS: PRINCIPAL, Section.FINAL_DIAGNOSIS: FINAL, Section.ASSESSMENT: PROBLEM}
_BACKGROUND = (
    Section.PAST_MEDICAL_HISTORY,
    Section.PROBLEM_LIST,
    Section.PAST_SURGICAL_HISTORY,
    Section.SOCIAL_HISTORY,
)
_STORY = (Section.NONE, Section.CHIEF_COMPLAINT, Section.PRESENT_ILLNESS, Section.INDICATION, Section.HOSPITAL_COURSE)
_REASONS = (
    Section.ADMISSION_DIAGNOSIS,
    Section.INDICATION,
    Section.CHIEF_COMPLAINT,
    Section.HOSPITAL_COURSE,
    Section.NONE,
)
UNREAD = (Section.ALLERGIES, Section.EXAMINATION, Section.INSTRUCTIONS)


_PROSE = re.compile(
    r"\b(?:is|was|are|were|has|have|had|will|would|should|we|he|she|patient|presents?|presenting|year.old|"
    r"continued?|start(?:ed)?|stop|increase|decrease|order|obtain|refer|recommend|check|discussed|advised)\b|"
    r"(?-i:\bI [a-z])",
    re.IGNORECASE,
)
_SAME_AS_BEFORE = re.compile(r"(?:diagnos[ei]s|dx)\W{1,9}(?:the )?same\b", re.IGNORECASE)
_LONGEST_HEADING = 60
_INJURY = re.compile(
    r"\b(?:injur|f[ae]ll|twist|slip|trip|land|struck|hit|hurt|pop|sustain|crash|collid)", re.IGNORECASE
)


class Placement(NamedTuple):
    """One mention of a code."""

    code: str
    sentence: Sentence
    start: int
    is_affirmed: bool
    is_certain: bool
    is_loose: bool


class _Outline(NamedTuple):
    """What a note offers a coder to start from."""

    listed: set[Placement]
    has_list: bool
    has_statement: bool
    is_assessed: bool
    fallback: Section | None
    """Where to find the reason for the encounter, if the provider's statement names no condition."""


def scores(placements: Sequence[Placement], document: Document, *, in_hospital: bool) -> list[float]:
    """For each mention of one note. They must come in the order of the note."""
    text = document.text
    listed = _listed(placements, text)
    # "Status post hysterectomy" as the only discharge diagnosis leaves the coder to look for the reason.
    conditions = [one for one in placements if one.is_affirmed and one.code not in code_set("never first")]
    sections = {one.sentence.section for one in conditions}
    is_assessed = any(sentence.section in _STATEMENTS for sentence in document.sentences)
    fallback = next((section for section in (_REASONS if is_assessed else _REASONS[:1]) if section in sections), None)
    outline = _Outline(
        listed, not listed.isdisjoint(conditions), not sections.isdisjoint(_STATEMENTS), is_assessed, fallback
    )
    return [_score(one, outline, text, in_hospital) for one in placements]


def _score(one: Placement, outline: _Outline, text: str, in_hospital: bool) -> float:
    section = one.sentence.section
    if one.code in code_set("activities"):
        return REPORTED if _INJURY.search(text, one.sentence.start, one.sentence.end) else PASSING
    if one in outline.listed:
        return _STATEMENTS.get(section, PROBLEM)
    if one.is_loose and _is_in_prose(one, text):
        return DISCUSSED
    if _bears_on_care(one, in_hospital):
        return REPORTED
    if section in _STATEMENTS:
        return DISCUSSED if outline.has_list and section == Section.ASSESSMENT else REPORTED
    if section in (Section.MEDICATIONS, Section.OPERATIVE_DETAIL):
        return PASSING
    if outline.has_statement:
        is_told = section in (*_BACKGROUND, *_STORY, Section.PLAN) and one.code not in code_set("symptoms")
        return DISCUSSED if is_told else PASSING
    if outline.fallback:
        return PROBLEM if section == outline.fallback else DISCUSSED
    return DISCUSSED if outline.is_assessed else REPORTED


def _bears_on_care(one: Placement, in_hospital: bool) -> bool:
    """Such a mention is coded though the provider's list lacks it."""
    section = one.sentence.section
    if one.code in code_set("circumstances"):
        return section in (*_STORY, *_STATEMENTS)
    if not one.is_certain:
        return False
    if in_hospital and one.code in code_set("comorbidities"):
        return section in (*_BACKGROUND, *_STORY, *_STATEMENTS, Section.MEDICATIONS, Section.PLAN)
    return one.code in code_set("complications") and section in (Section.HOSPITAL_COURSE, Section.ADMISSION_DIAGNOSIS)


def _listed(placements: Sequence[Placement], text: str) -> set[Placement]:
    """The mentions in the provider's own list of diagnoses or problems, and not in the discussion under one."""
    listed, headed = set[Placement](), set[Section]()
    # Beside a final list, an assessment is the reasoning that led to it.
    is_final = any(one.sentence.section == Section.FINAL_DIAGNOSIS and one.is_affirmed for one in placements)
    is_unchanged = bool(_SAME_AS_BEFORE.search(text))
    for one in placements:
        sentence, section = one.sentence, one.sentence.section
        if section in (Section.PRINCIPAL_DIAGNOSIS, Section.FINAL_DIAGNOSIS):
            is_listed = sentence.opens_item or not _is_in_prose(one, text)
        elif (section == Section.ASSESSMENT and not is_final) or _heads_a_problem(one):
            # Bullets under a problem's heading discuss that problem.
            is_listed = not _is_in_prose(one, text) and not (sentence.bullet and section in headed)
        else:
            is_listed = section == Section.ADMISSION_DIAGNOSIS and is_unchanged
        if is_listed:
            listed.add(one)
            if not sentence.bullet:
                headed.add(section)
    return listed


def _heads_a_problem(one: Placement) -> bool:
    """As `# AKI on CKD` does in a hospital course that is told by problem."""
    sentence = one.sentence
    is_early = sentence.opens_item and one.start - sentence.start < _LONGEST_HEADING
    return sentence.section == Section.HOSPITAL_COURSE and is_early and one.code not in code_set("symptoms")


def _is_in_prose(one: Placement, text: str) -> bool:
    """An item such as `Asthma: she will continue albuterol` names its condition before its story starts."""
    story = _PROSE.search(text, one.sentence.start, one.sentence.end)
    return story is not None and not (one.sentence.opens_item and one.start < story.start())
