"""Finding the phrases of a note that are written as headings. `sections` decides what each one governs."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from medcode_spark.text import patterns

UNKNOWN, BODY_SYSTEM = "unknown", "body systems"
_WORD_LISTS = ("filler", "ambiguous", "of a study", "decisive", "first diagnosis", "further diagnoses", "account")
_LONGEST, _MOST_WORDS, _MOST_OTHER_WORDS = 80, 9, 3

_WORD = re.compile(r"[^\W_]+")
_PLURAL_OR_ASIDE = re.compile(r"\([^()]*\)")
_COLON = re.compile(r":(?!\d\d|//)[*_]*")
_LABEL_BACKWARDS = re.compile(r"[ *_]*(?:[^\n.,;:!?|\t ]| (?! ))*")
_DECORATION = " \t#*_=[]<>-•·\u2013"
_LIST_MARKER = re.compile(r"[ \t]*(?:[-•·\u2013]|\*(?!\*)|\(?\d+[.)]|#(?=[^# ]))")
_MARKER_ONLY = re.compile(r"[ \t]*\d+[.)][ \t]*")
_WHOLE_LINE = re.compile(r"^[^\n.,;:]{2,70}+$", re.MULTILINE)
_BEFORE_DASH = re.compile(
    r"^[ \t]{0,20}+(?:[A-Z][A-Za-z/& ]{1,40}(?:- | [\u2013\u2014])|\*\*[^\n*:]{2,60}\*\*)", re.MULTILINE
)
# Capitals that run into ordinary text, as when a note has lost its line breaks.
_CAPITALS = re.compile(r"[A-Z](?<![^\s][A-Z])[A-Z]{2,20}+(?: [A-Z&/]{1,20}+\b){0,6}+(?= +(?:[A-Z][a-z ]|\d|[•-] ))")


class Heading(NamedTuple):
    start: int
    end: int
    kind: str  # The block of `headings.txt` that names it, or UNKNOWN.
    name: str  # Its words in small letters, without fillers.
    starts_line: bool
    in_list: bool
    prominent: bool  # In capitals, or marked up.
    has_colon: bool


def find_headings(text: str) -> list[Heading]:
    """The headings in order. Of two that overlap, the earlier is kept."""
    found = [*_before_colons(text), *_without_colons(text)]
    headings: list[Heading] = []
    for heading in sorted(found, key=lambda one: (one.start, -one.end)):
        if not headings or heading.start >= headings[-1].end:
            headings.append(heading)
    return headings


def _before_colons(text: str) -> Iterator[Heading]:
    for colon in _COLON.finditer(text):
        window = text[max(colon.start() - _LONGEST, 0) : colon.start()]
        backwards = _LABEL_BACKWARDS.match(window[::-1])
        label = window[len(window) - backwards.end() :] if backwards else ""
        start = colon.start() - len(label)
        heading = _heading(text, start, colon.end(), label, has_colon=True)
        if heading is None or heading.kind == UNKNOWN:
            heading = _ending_a_label(text, start, colon.end(), label) or heading
        if heading:
            yield heading


def _ending_a_label(text: str, start: int, end: int, label: str) -> Heading | None:
    """A heading that follows other text with no punctuation between: "CC: back pain HPI:"."""
    words, follows_heading = list(_WORD.finditer(label)), text[start - 1 : start] == ":"
    for before, word in zip(words[-5:], words[-5:][1:], strict=False):
        rest = label[word.start() :]
        stands_out = (rest.isupper() and not before[0].isupper()) or (rest[0].isupper() and not before[0][0].isupper())
        if (stands_out or follows_heading) and label[word.start() - 1] == " ":
            heading = _heading(text, start + word.start(), end, rest, has_colon=True)
            if heading and heading.kind not in (UNKNOWN, BODY_SYSTEM) and heading.name in _kinds():
                return heading
    return None


def _without_colons(text: str) -> Iterator[Heading]:
    for pattern in (_WHOLE_LINE, _BEFORE_DASH, _CAPITALS):
        for match in pattern.finditer(text):
            heading = _heading(text, *match.span(), match[0], has_colon=False)
            if heading is None or heading.kind in (UNKNOWN, BODY_SYSTEM) or heading.in_list:
                continue
            before = text[max(heading.start - 3, 0) : heading.start]
            continues_line = match[0][0].islower() and before[:-1].strip()[-1:].isalpha() and before[-2:] != "\n\n"
            if not continues_line and (heading.starts_line or len(heading.name) > 3):
                yield heading


def _heading(text: str, start: int, end: int, label: str, has_colon: bool) -> Heading | None:
    words = _WORD.findall((_PLURAL_OR_ASIDE.sub("", label) if "(" in label else label).lower())
    if not 0 < len(words) <= _MOST_WORDS:
        return None
    filler = patterns.phrases("headings", "filler")
    words = [word for word in words if word not in filler]
    name, prominent = " ".join(words), label.isupper() or label.lstrip().startswith(("# ", "##", "**", "__"))
    line = text[max(start - _LONGEST, 0) : start].rpartition("\n")[2]
    starts_line = not line.strip(_DECORATION) or bool(_MARKER_ONLY.fullmatch(line))
    in_list = starts_line and bool(_LIST_MARKER.match(line + label)) and not label.rstrip().endswith("--")
    kind = _kind(words, open_ended=starts_line and not in_list and (has_colon or prominent))
    if name in patterns.phrases("headings", "ambiguous") and not (has_colon and starts_line):
        # The letters of a SOAP note may follow one another on a line.
        is_soap_letter = has_colon and len(name) == 1 and label.isupper() and line.rstrip().endswith(".")
        kind = kind if is_soap_letter else UNKNOWN
    if starts_line:
        start -= len(line)
    return Heading(start, end, kind, name, starts_line, in_list, prominent, has_colon)


def _kind(words: list[str], open_ended: bool) -> str:
    kinds = _kinds()
    if parts := _combined(words):
        return min(parts, key=list(patterns.blocks("headings")).index)
    if open_ended and (decisive := _decisive().search(" ".join(words))):
        return kinds[decisive[0]]
    if open_ended and 1 < len(words) <= _MOST_OTHER_WORDS + 1:
        return kinds.get(f"{words[0]} *") or kinds.get(f"* {words[-1]}") or UNKNOWN
    return UNKNOWN


def _combined(words: list[str]) -> list[str]:
    """The kinds of the headings that these words consist of, or none if a word is left over."""
    for length in range(len(words), 0, -1):
        if kind := _kinds().get(" ".join(words[:length])):
            if length == len(words):
                return [kind]
            rest = _combined(words[length:])
            return [kind, *rest] if rest and len(words[0]) > 1 else []
    return []


@cache
def _decisive() -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns.blocks('headings')['decisive'])})\b")


@cache
def _kinds() -> dict[str, str]:
    blocks = patterns.blocks("headings")
    return {name: kind for kind in reversed(blocks) if kind not in _WORD_LISTS for name in blocks[kind]}
