"""The stretches of a note that deny a finding or give it to a relative, in English and Spanish.

A cue reaches to the end of its clause, forwards or backwards, as in Chapman's NegEx and ConText.
"""

import re
from collections.abc import Iterator
from enum import Flag, auto
from typing import NamedTuple


class Assertion(Flag):
    """What a note says of a mention. `Assertion(0)` is affirmed: present, certain and the patient's own."""

    NEGATED = auto()
    UNCERTAIN = auto()  # Possible, likely, suspected or still to be ruled out.
    HYPOTHETICAL = auto()  # A risk, a condition, something to prevent or something planned.
    HISTORICAL = auto()
    FAMILY = auto()  # A blood relative's.
    OTHER_PERSON = auto()


NEGATED, FAMILY_HISTORY = "negated", "family_history"
_RELATIVE = (
    r"(?:(?:grand)?(?:mother|father|parents?)|sisters?|brothers?|siblings?|aunt|uncle|cousin|"
    r"madre|padre|herman[oa]s?|abuel[oa]s?|t[ií][oa])"
)
# The first that matches at a place wins, so the phrases that only look like cues come first.
_CUES = {
    "harmless": r"no (?:significant )?(?:change|increase|decrease|improvement|response)|no(?=\. ?\d)|sin embargo|"
    r"not (?:only|otherwise|elsewhere|improv\w+|respond\w*)|"
    r"(?:cannot|not|can't) (?:be |been )?(?:ruled? out|excluded?)|"
    r"gram.negativ\w+|no (?:obstante|s[oó]lo|mejor\w+|se (?:puede )?descart\w+)|sin (?:mejor[ií]a|cambios)",
    "family_heading": r"(?:family (?:medical )?history|fhx?|antecedentes familiares) ?:",
    "family_before": r"family (?:history|hx)|fhx|antecedentes? familiar(?:es)?|historia familiar|"
    rf"{_RELATIVE}(?= ?:| (?:also )?(?:had|has|have|with|died|suffer|(?:was |were )?diagnos|con |falleci|padec|afect))",
    "family_after": rf"(?:in|en) (?:his|her|their|the|a|su|la|el) (?:\w+ )?{_RELATIVE}",
    "negated_before": r"no|not(?! (?:seen|found|present|detected|identified|observed))|without|w/o|"
    r"den(?:y|ies|ied|ying)|negative for|free of|absence of|never|neither|declined|refused|"
    r"rule[sd] out(?= +(?!by|with|on|and|after)\w)|"
    r"sin|ni|niega|ausencia de|descart(?:a|[oó]|aron|ando|[aá]ndose)",
    "negated_after": r"ruled out|(?:is|was|were|are) (?:negative(?! for)|absent|excluded|denied)|"
    r"not (?:seen|found|present|detected|identified|observed)|negativ[oa]s?(?! para)|descartad[oa]s?",
}
_CUE = re.compile(
    r"\b(?:" + "|".join(f"(?P<{name}>{cue})" for name, cue in _CUES.items()) + r")(?![\w-])", re.IGNORECASE
)
_ANSWER = re.compile(r": *$")
_CLAUSE_END = re.compile(
    r"[;!?]|\.(?!\d)|\n(?=\s*[^a-z\s]|\s*\n)|(?i:\b(?:but|however|although|except|which|who|because|due to|"
    r"presents?|presented|reports?|complains?|admitted|treated|pero|aunque|salvo|que|acude|ingresa)\b|"
    r"(?:,| and| y) (?:with|has|had|is|was|he|she|the patient|con|se|presenta)\b)"
)
_SECTION_END = re.compile(
    rf"\n\s*\n|\n *(?!(?i:{_RELATIVE}))[A-Z][\w /]{{1,40}}:|\. +(?!(?i:(?:his |her )?{_RELATIVE}))"
)
_CLAUSE_CHARS, _SECTION_CHARS = 120, 400


class Scope(NamedTuple):
    start: int
    end: int
    kind: str


def scopes(text: str) -> Iterator[Scope]:
    for cue in _CUE.finditer(text):
        name, (start, end) = cue.lastgroup or "", cue.span()
        kind = FAMILY_HISTORY if name.startswith("family") else NEGATED
        if name == "family_heading":
            first = min(end + 3, len(text))  # past the line break that may follow it
            stop = _SECTION_END.search(text, first, end + _SECTION_CHARS)
            yield Scope(start, stop.start() if stop else end + _SECTION_CHARS, kind)
        elif name.endswith("before"):
            stop = _CLAUSE_END.search(text, end, end + _CLAUSE_CHARS)
            if stop and stop.start() == end and kind == NEGATED and _ANSWER.search(text, max(start - 3, 0), start):
                start = _clause_start(text, start)  # as in "Fever: no."
            yield Scope(start, stop.start() if stop else end + _CLAUSE_CHARS, kind)
        elif name.endswith("after"):
            yield Scope(_clause_start(text, start), end, kind)


def _clause_start(text: str, end: int) -> int:
    earliest = max(end - _CLAUSE_CHARS // 2, 0)
    stops = (stop.end() for stop in _CLAUSE_END.finditer(text, earliest, end))
    return max(earliest, text.rfind(",", earliest, end) + 1, *stops)
