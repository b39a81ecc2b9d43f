"""Decides whether a procedure that a note names was done in this encounter."""

from enum import Enum, auto
from typing import Literal, NamedTuple

from medcode_spark.coders.builtin.procedures.context import NOT_DONE, Note
from medcode_spark.coders.builtin.procedures.patterns import cues, words
from medcode_spark.text.sections import Section
from medcode_spark.text.sentences import Sentence


class Standing(Enum):
    LISTED = auto()
    """Under a heading such as `Procedure performed`."""
    REPORTED = auto()
    """In a sentence such as `She underwent appendectomy`."""
    INTENDED = auto()
    """What the patient was brought in for, in the report of an operation that has no title."""
    DESCRIBED = auto()
    """In the account of an operation, where it may be only a step."""


_NEVER = {
    Section.PAST_MEDICAL_HISTORY,
    Section.PAST_SURGICAL_HISTORY,
    Section.FAMILY_HISTORY,
    Section.SOCIAL_HISTORY,
    Section.MEDICATIONS,
    Section.ALLERGIES,
    Section.REVIEW_OF_SYSTEMS,
    Section.INSTRUCTIONS,
    Section.DIFFERENTIAL,
}
_OF_THE_STAY = {Section.HOSPITAL_COURSE, Section.PROCEDURES, Section.OPERATIVE_DETAIL, Section.COMPLICATIONS}
_OF_AN_OPERATION = {Section.PROCEDURES, Section.OPERATIVE_DETAIL}
_OF_A_CLINIC = {Section.PRESENT_ILLNESS, Section.CHIEF_COMPLAINT, Section.EXAMINATION, Section.REVIEW_OF_SYSTEMS}
# How many characters a cue reaches.
_REACH, _SHORT_REACH = 45, 25
_LONGEST_TITLE = 1000


class _Cue(NamedTuple):
    kind: Literal["done", "past", "planned"]
    distance: int
    """From its end to the procedure's name."""


def may_report(note: Note, sentence: Sentence) -> bool:
    """Whether the sentence stands where this encounter's procedures are told."""
    section, text = sentence.section, note.text(sentence)
    if section in _NEVER:
        return False
    if section in _OF_THE_STAY or _introduces_operation(note, sentence) or cues("{NOW}|{AFTER_SURGERY}").search(text):
        return True
    if Section.HOSPITAL_COURSE in note.sections:
        is_before_or_after = section in (Section.PRESENT_ILLNESS, Section.EXAMINATION, Section.PLAN)
        return not is_before_or_after or bool(words(r"in the (?:emergency \w+|E[DR])").search(text))
    return section in (Section.NONE, Section.OTHER) and note.sections.isdisjoint(_OF_A_CLINIC)


def standing(note: Note, sentence: Sentence, start: int, end: int) -> Standing | None:
    """None for history, a plan, an option or a denial. The offsets are those of the procedure's name."""
    text = note.document.text
    before, after = text[sentence.start : start], text[end : sentence.end]
    around = f"{before} {after[:_REACH]}"
    if _introduces_operation(note, sentence) and cues(r"{INTENDED}(?: \w+){0,4}$").search(before.rstrip()):
        return Standing.INTENDED
    if sentence.section == Section.INDICATION or cues("{ELSEWHERE}").search(around):
        return None
    if cues("{UNDONE_AFTER}").search(after[:_SHORT_REACH]):
        return None
    cue = _last_cue(before)
    is_heading_title = note.listed.startswith(note.text(sentence)) and words("performed|underwent").search(before)
    if sentence.section == Section.PROCEDURES and (is_heading_title or not cues("{VERB}").search(around)):
        return Standing.LISTED if _is_listed_as_done(before, cue) else None
    if note.document.assertion(start, end) & NOT_DONE:
        return None
    if cue and cue.kind == "past" and cues("{AFTER_SURGERY}|this admission").search(around):
        return None if sentence.section == Section.ADMISSION_DIAGNOSIS else Standing.REPORTED
    if _is_told_as_done(before, text[start:end], after, cue):
        is_account = sentence.section in _OF_AN_OPERATION and Section.HOSPITAL_COURSE not in note.sections
        return Standing.DESCRIBED if is_account and not words("underwent").search(before) else Standing.REPORTED
    # A text with no heading and no verb, such as `Laparoscopic appendectomy`, is a title.
    is_bare = len(before) < _REACH and not cue and not cues("{VERB}|on|for|after|from|at|since").search(before)
    if is_bare and sentence.section == Section.OPERATIVE_DETAIL and not cues("{VERB}").search(after):
        return Standing.DESCRIBED
    if words("in place|in situ|present|functioning").search(after[:_SHORT_REACH]):
        return None
    is_title = (
        is_bare and note.sections == {Section.NONE} and len(text) < _LONGEST_TITLE and not cues("{VERB}").search(text)
    )
    return Standing.REPORTED if is_title else None


def _introduces_operation(note: Note, sentence: Sentence) -> bool:
    is_early = sentence.section in (Section.INDICATION, Section.OPERATIVE_DETAIL)
    return is_early and Section.OPERATIVE_DETAIL in note.sections


def _last_cue(before: str) -> _Cue | None:
    found = None
    for match in cues("(?P<past>{PAST})|(?P<planned>{PLANNED})|{DONE}").finditer(before):
        distance = len(before) - match.end()
        if match["past"] or match["planned"]:
            found = _Cue("past" if match["past"] else "planned", distance)
        # `will be given` is still a plan.
        elif not (
            found and found.kind == "planned" and found.distance - len(before) + match.start() < len(" also be ")
        ):
            found = _Cue("done", distance)
    return found


def _is_listed_as_done(before: str, cue: _Cue | None) -> bool:
    if words("s/p|status post").match(before) or cues("{LEFT_OUT}").search(before.rstrip()):
        return False
    if cue is None or cue.kind == "done" or cue.distance > _REACH:
        return True
    # In `removal of old hardware and fusion`, the cue is about something else.
    return bool(words("of|and|with").search(before, len(before) - cue.distance))


def _is_told_as_done(before: str, name: str, after: str, cue: _Cue | None) -> bool:
    if before.lower().split()[-1:] in (["his"], ["her"]) and not (cue and cue.distance < _SHORT_REACH):
        return False  # a device that the patient came with
    if cue and cue.kind == "done" and cues("{ABOUT_SOMETHING_ELSE}").search(before):
        cue = None
    if cue and (cue.kind == "done" or cue.distance < _REACH):
        return cue.kind == "done"
    if name.lower().endswith("ed") or cues("{DONE_AFTER}").search(after[: 2 * _REACH]):
        return True
    return cue is None and bool(cues("{RESULT_AFTER}").search(after[:_REACH]))
