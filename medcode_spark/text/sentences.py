"""The sentences of a section. Wrapped lines are joined, and the lines of a list are kept apart."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from medcode_spark.text import patterns
from medcode_spark.text.sections import Section, SectionSpan

LONGEST_SENTENCE = 2000
_SHORTEST_WRAPPED_LINE, _LONGEST_WRAPPED_LINE = 50, 135

_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_BULLET = r"[•·▪◦●○■‣\u2013\u2014\uf0b7]|[-*>]++(?!\d|ve\b)|o(?=\s+[A-Z])"
_NUMBER = r"(?i:problem )?#++ ?(?:\d\d?\b[.):]?)?|\(?\d\d?[.)]{1,2}(?![\d,])|\(?[a-h]\)|[a-hA-H]\.(?=\s+[A-Z][a-z])"
_MARKER = re.compile(rf"(?:(?P<bullet>{_BULLET})|{_NUMBER})[ \t]*+(?:\*\*)?")
_LABEL = re.compile(r"[^\W\d][\w /&()'-]{0,35}(?::|\? *(?i:yes|no)\b)|[\[(][ xX+-]?[\])]|[☐☑☒]")
_ANSWERED = re.compile(r"(?:[:?=-]|  |\t|[\]☐☑☒□]) *\w+$")
_BREAK = re.compile(
    r"(?=[.!?#•(\d])"  # Only for speed: most characters start no break.
    r"(?:(?P<stop>(?<![.!?])[.!?]++[\"')\]*]*+)(?:\s++|(?<=[a-z]{3}\.)(?=[A-Z][a-z]))"
    r"|(?<=\s)(?:#?(?P<number>\d\d?)[.)]\s++(?=[^\W\d])|\((?P<bracketed>\d\d?)\)\s++|#(?=\d?\.? ?[A-Z])|•))"
)
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")
_FIRST_WORD = re.compile(r"\w*")
_ENDS_SENTENCE = re.compile(r"\w\.(?:\s|$)")


class Sentence(NamedTuple):
    """Offsets into the note, without the heading or the list marker."""

    start: int
    end: int
    section: Section
    opens_item: bool  # It is the first of a line, a paragraph, a section or a numbered item.
    bullet: bool  # Its line starts with a dash or a bullet.


def split_sentences(text: str, span: SectionSpan) -> list[Sentence]:
    """The sentences of one stretch of a section. Line breaks must be "\\n"."""
    sentences = []
    for start, end in _unwrapped_lines(text, span.body, span.end):
        marker = _MARKER.match(text, start, end)
        bullet = bool(marker and marker["bullet"] and not text.startswith("**", start))
        for first, last, opens_item in _split_line(text, start, end):
            for piece in _pieces(text, first, last):
                sentences.append(Sentence(*piece, span.section, opens_item, bullet or text[first - 2 : first] == "• "))
                opens_item = False
    return sentences


def list_items(text: str, sentences: list[Sentence]) -> Iterator[tuple[Sentence, Sentence]]:
    """Each item of a list that a line ending in a colon introduces, with that line."""
    lead_in, first_marker = None, None
    for previous, sentence in pairwise(sentences):
        if text[previous.end - 1] == ":":
            lead_in, first_marker = previous, None
        if lead_in is None or not sentence.opens_item:
            continue
        gap = text[previous.end : sentence.start]
        marker = gap.rpartition("\n")[2].translate(_WITHOUT_DIGITS)
        is_new_paragraph = gap.count("\n") > 1 and not marker.strip()
        if first_marker is None:
            first_marker = marker
        elif marker != first_marker or is_new_paragraph or (not marker and _LABEL.match(text, sentence.start)):
            lead_in = None
            continue
        yield sentence, lead_in


def _unwrapped_lines(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    first, previous = start, None
    for line in _LINE.finditer(text, start, end):
        if previous is None:
            first = line.start()
        elif text.count("\n", previous.end(), line.start()) > 1 or not _is_wrapped(text, first, previous, line[0]):
            yield first, previous.end()
            first = line.start()
        previous = line
    if previous:
        yield first, previous.end()


def _is_wrapped(text: str, first: int, previous: re.Match[str], line: str) -> bool:
    """Whether `line` goes on from the previous one. `first` is where the lines joined so far start."""
    before = previous[0]
    width = previous.end() - text.rfind("\n", max(previous.start() - _LONGEST_WRAPPED_LINE, 0), previous.start()) - 1
    is_full = _SHORTEST_WRAPPED_LINE <= len(before) <= _LONGEST_WRAPPED_LINE or (
        previous.start() == first and _SHORTEST_WRAPPED_LINE <= width <= _LONGEST_WRAPPED_LINE
    )
    if is_full and line[0].islower() and before[-1] not in ":?" and not _MARKER.match(line):
        return True
    last_word = before[-20:].split()[-1]
    is_unfinished = last_word.lower() in patterns.phrases("lines", "unfinished") and not (
        _ANSWERED.search(before[-12:]) and last_word.lower() in patterns.phrases("lines", "no")
    )
    if last_word == "A":  # As in "hepatitis A".
        is_unfinished = is_full
    if _MARKER.match(line):
        return is_unfinished and is_full and line[0].isdigit() and not line.startswith("1")
    if _LABEL.match(line) and not (line[0].islower() and is_full):
        return False
    if is_unfinished or before[-1] in ",(/&":
        return True
    if before[-1] in ":?":
        answer = line[:20].lower().partition(".")[0]
        return answer in patterns.phrases("lines", "no") or (
            before[-1] == "?" and answer in patterns.phrases("lines", "yes")
        )
    if before[-1] in ".!":
        return False
    first_word = line[:20].split()[0]
    if first_word.lower() in patterns.phrases("lines", "continuing") and not first_word.istitle():
        return True
    goes_on_to_a_stop = bool(_ENDS_SENTENCE.search(line))
    if line[0].islower():
        opening = text[first : first + 8].lstrip("-*•#0123456789.) ")
        return goes_on_to_a_stop or (opening[:2].istitle() and " " in before)
    if before.isupper() and line.isupper() and goes_on_to_a_stop and before.count(" ") > 1:
        return True
    return is_full and (goes_on_to_a_stop or line.endswith(",") or line[0] == "(")


def _split_line(text: str, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
    opens_item, number = True, 0
    if marker := _MARKER.match(text, start, end):
        number, start = int("".join(filter(str.isdecimal, marker[0])) or 0), marker.end()
    position = start
    while found := _BREAK.search(text, position, end):
        position = found.end()
        if found["stop"]:
            if not _ends_sentence(text, start, found):
                continue
            yield start, found.end("stop"), opens_item
            start, opens_item = position, False
            if not (marker := _MARKER.match(text, start, end)):
                continue
        else:
            value = found["number"] or found["bracketed"]
            if value and not _is_next_item(text, found.start(), int(value), number):
                position = found.start() + 1
                continue
            yield start, found.start(), opens_item
            marker = _MARKER.match(text, found.start(), end) or found
        number = int("".join(filter(str.isdecimal, marker[0])) or number)
        start = position = marker.end()
        opens_item = True
    yield start, end, opens_item


def _is_next_item(text: str, position: int, number: int, last_number: int) -> bool:
    """Whether a number within a line goes on with a list. That in "diabetes type 2." does not."""
    before = text[max(position - 12, 0) : position].lower().rstrip()
    if number != last_number + 1 or before.endswith(("type", "stage", "grade", "class", " x")):
        return False
    return last_number > 0 or before.endswith(":")


def _ends_sentence(text: str, start: int, stop: re.Match[str]) -> bool:
    before = text[max(stop.start() - 12, start) : stop.start()]
    word = (before.split() or [""])[-1].lstrip("(").lower() if before[-1:].strip() else ""
    following = _FIRST_WORD.match(text, stop.end(), stop.end() + 12)
    next_word = following[0] if following else ""
    if stop["stop"].startswith("?"):
        is_answer = next_word.lower() in patterns.phrases("lines", "no") | patterns.phrases("lines", "yes")
        return bool(word) and not is_answer and not next_word.islower()
    if word in patterns.phrases("lines", "abbreviated"):
        return before.endswith(("MR", "ST")) and next_word.istitle()
    if word == "no":
        return not next_word.isdigit() or bool(_MARKER.match(text, stop.end()))
    if len(word) == 1 and word.isalpha():  # "E. coli" and "C. DIFF", but "hepatitis C. Anemia".
        is_genus = f"{word}. {next_word.lower()}" in patterns.phrases("lines", "organisms")
        return not (next_word.islower() or is_genus)
    if word in patterns.phrases("lines", "abbreviated before small letters") or word[-2:-1] == ".":
        return not (next_word[:1].islower() or next_word[:1].isdigit()) or bool(_MARKER.match(text, stop.end()))
    return True


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The sentence without the space around it. One that is too long to be a sentence is cut at spaces."""
    while start < end:
        stop = end
        if end - start > LONGEST_SENTENCE:
            space = text.rfind(" ", start + LONGEST_SENTENCE // 2, start + LONGEST_SENTENCE)
            stop = space if space > 0 else start + LONGEST_SENTENCE
        piece = text[start:stop]
        if any(map(str.isalnum, piece)):
            yield stop - len(piece.lstrip()), start + len(piece.rstrip())
        start = stop
