"""Work grows in step with a note's length. Calls are counted, and patterns get runs that only linear code ends."""

import random
import re
import sys

import pytest

from medcode_spark.records import Encounter, Note
from medcode_spark.text import passages
from medcode_spark.text.abbreviations import Abbreviations
from medcode_spark.text.document import Document

ABBREVIATIONS = Abbreviations()
REPEATED = [
    *".?: \n(*#-A1|",
    *["no ", "no, ", "a. ", "1. ", "[ ] ", "Plan: ", "A:\n", "mother ", "PE ", "ckd3", "9 yo son ", "AAA ", "x: no "],
    *["Assessment:\n1. a\nPlan: b\n", "if (", "negative ", "x\n", "Denies:\n- x\n", "Primary: ", "in 2000 ", "1F "],
]
PIECES = [
    *REPEATED,
    "\r\n",
    "fever",
    " or ",
    "ruled out",
    "☐",
    "Yes",
    "é",
    "😀",
    "İ",
    "²",
    "2/2",
    "Family history:",
    "\t",
]


def read(text):
    document = Document(text)
    last = 0
    for sentence in document.sentences:
        assert last <= sentence.start < sentence.end <= len(text)
        last = sentence.end
        document.assertion(sentence.end - 1, sentence.end)
        assert all(sentence.start <= start < end <= sentence.end for start, end in document.cue_spans(sentence))
        for found in ABBREVIATIONS.expand(text, sentence.start, sentence.end, sentence.section):
            assert sentence.start <= found.start < found.end <= sentence.end
    assert document.age is None or 0 <= document.age <= 120


def calls_to_read(text):
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        read(text)
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize("unit", REPEATED)
def test_twice_the_text_takes_twice_the_calls(unit):
    read(unit * 3)
    once, twice = (calls_to_read(f"a {unit * (size // len(unit))}z") for size in (2000, 4000))
    assert twice < 2.5 * once


@pytest.mark.timeout(120)
@pytest.mark.parametrize("character", ".? \nA1*")
def test_no_pattern_is_quadratic_on_a_run_of_one_character(character):
    document = Document(f"a {character * 500_000}z")
    assert document.sentences
    assert document.age is None
    assert not ABBREVIATIONS.expand(document.text, 0, len(document.text), document.section_at(0))


def test_any_mixture_is_read():
    generator = random.Random(0)
    for _ in range(1500):
        read("".join(generator.choices(PIECES, k=generator.randrange(25))))


@pytest.mark.timeout(120)
def test_passages_cross_a_long_run_of_dots():
    (passage,) = passages.passages_of(Encounter("e", (Note("n", f"fever{'.' * 1_000_000}cough"),)))
    assert len(passage.sentences) == 1


def test_a_stop_is_any_full_stop_with_a_space_before_the_next_word():
    generator, plainly = random.Random(0), re.compile(r"[.!?]\W*\s")
    for _ in range(20_000):
        gap = "".join(generator.choices('.!?,)"_1 \n', k=generator.randrange(7)))
        assert bool(passages._STOP.search(gap)) == bool(plainly.search(gap))
