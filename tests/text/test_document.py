"""The notes in `cases/` hold their expected readings. Each file's first lines give its notation."""

import re
import textwrap
from pathlib import Path

import pytest

from medcode_spark.text import patterns, scopes
from medcode_spark.text.abbreviations import Abbreviations
from medcode_spark.text.assertions import Assertion
from medcode_spark.text.document import Document

FLAGS = {
    "=": Assertion(0),
    "N": Assertion.NEGATED,
    "U": Assertion.UNCERTAIN,
    "Y": Assertion.HYPOTHETICAL,
    "H": Assertion.HISTORICAL,
    "F": Assertion.FAMILY,
    "O": Assertion.OTHER_PERSON,
    "R": Assertion.RESOLVED,
}
LABEL_FIRST, LABEL_LAST = r"\{(?P<label>\S+) (?P<words>.*?)\}", r"\{(?P<words>.*?)=(?P<label>.*?)\}"
ABBREVIATIONS = Abbreviations()


def cases(name):
    lines = (Path(__file__).parent / "cases" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("# ")]


def unmarked(case, notation=LABEL_FIRST, line_break="\n"):
    """The note without its marks, and the span and label of each mark."""
    case, text, marks, read = case.replace("\\n", line_break), "", [], 0
    for mark in re.finditer(notation, case):
        text += case[read : mark.start()]
        marks.append((len(text), len(text) + len(mark["words"]), mark["label"]))
        text, read = text + mark["words"], mark.end()
    assert marks
    return text + case[read:], marks


def assert_asserted(text, marks):
    document = Document(text)
    found = [(text[start:end], set(document.assertion(start, end))) for start, end, _ in marks]
    assert found == [(text[start:end], {flag for one in label for flag in FLAGS[one]}) for start, end, label in marks]


def expansions(text, abbreviations=ABBREVIATIONS):
    sentences = Document(text).sentences
    return [found for one in sentences for found in abbreviations.expand(text, one.start, one.end, one.section)]


@pytest.mark.parametrize("case", cases("assertions"))
def test_assertions(case):
    for line_break in ("\n", "\r\n", "\r"):
        assert_asserted(*unmarked(case, line_break=line_break))


@pytest.mark.parametrize("case", cases("sections"))
def test_sections(case):
    for line_break in ("\n", "\r\n"):
        text, marks = unmarked(case, line_break=line_break)
        assert [Document(text).section_at(start) for start, _, _ in marks] == [label for _, _, label in marks]


@pytest.mark.parametrize("case", cases("abbreviations"))
def test_abbreviations(case):
    text, marks = unmarked(case, LABEL_LAST)
    meanings = {(start, end): meaning.lower().replace("-", " ") for start, end, meaning in expansions(text)}
    for start, end, words in marks:
        assert words.lower() in meanings[start, end] if words else (start, end) not in meanings


@pytest.mark.parametrize("width", [60, 66, 72, 80, 100])
def test_wrapping_a_paragraph_changes_no_assertion(width):
    prose = [case for case in cases("assertions") if re.fullmatch(r"[^\\|:\[☐]*[a-z]\}?\.", case) and " - " not in case]
    for first in range(len(prose)):
        text, marks = unmarked(" ".join(prose[first : first + 6]))
        wrapped = "\n".join(textwrap.wrap(text, width, break_on_hyphens=False))
        assert len(wrapped) == len(text)
        flat, document = Document(text), Document(wrapped)
        changed = [
            text[start:end] for start, end, _ in marks if document.assertion(start, end) != flat.assertion(start, end)
        ]
        assert not changed, wrapped


@pytest.mark.parametrize(
    ("text", "age", "sex"),
    [
        ("A 67-year-old man with gout.", 67, "M"),
        ("72F w/ HTN", 72, "F"),
        ("HPI: 49F, drinks daily.", 49, "F"),
        ("Pt: 68 F\nDx: COPD", 68, "F"),
        ("58 y/o female", 58, "F"),
        ("61 y/o RHM with tremor", 61, "M"),
        ("34yoM with back pain", 34, "M"),
        ("Age: 19 months, male", 19 / 12, "M"),
        ("Age: 45  Sex: F", 45, "F"),
        ("A two-day-old boy", 2 / 365.25, "M"),
        ("A forty-five-year-old woman", 45, "F"),
        ("Varón de 76 años", 76, "M"),
        ("Born to a 28-year-old mother. A 3-week-old girl.", 21 / 365.25, "F"),
        ("Her 3-year-old son is well.", None, None),
        ("Had measles when she was 12 years old.", None, None),
        ("A 2-day-old wound.", None, None),
        ("Fever to 102 F with chills.", None, None),
        ("Temp 99F, pulse 80.", None, None),
        ("Placed a 16F with return of urine.", None, None),
    ],
)
def test_age_and_sex(text, age, sex):
    document = Document(text)
    assert (document.age, document.sex) == (pytest.approx(age), sex)


def test_cue_spans_are_the_cues_that_govern_something():
    text = "No change in gout. Denies fever; possible flu, DVT ruled out."
    document = Document(text)
    cues = [[text[start:end] for start, end in document.cue_spans(one)] for one in document.sentences]
    assert cues == [[], ["Denies", "possible", "ruled out"]]


def test_the_quick_test_for_cues_misses_none(monkeypatch):
    cues = [phrase for phrases in patterns.blocks("cues").values() for phrase in phrases]
    texts = [unmarked(case)[0] for case in cases("assertions")] + [f"gout {cue} has gout" for cue in cues]
    quick = [scopes.find_scopes(text, 0, len(text)) for text in texts]
    monkeypatch.setattr(scopes, "may_be_form", lambda *_: True)
    assert quick == [scopes.find_scopes(text, 0, len(text)) for text in texts]


def test_a_sub_heading_is_no_part_of_a_diagnosis():
    text = "Diagnoses:\nPrincipal: sepsis\nSecondary: hypertension"
    assert [text[one.start : one.end] for one in Document(text).sentences] == ["sepsis", "hypertension"]
