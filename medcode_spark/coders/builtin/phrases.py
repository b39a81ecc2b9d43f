"""Cuts a sentence into phrases of normalised words, such as `anemia` / `due to` `chronic kidney disease`."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from medcode_spark.coders.builtin.lexicon import WORD, implied_by, normal_form, rewrite, word_list, written_list
from medcode_spark.text.abbreviations import Expansion
from medcode_spark.text.assertions import Assertion
from medcode_spark.text.document import Document, Sentence

# A longer run is a table or broken text, and matching it as one would take time that grows with its square.
_MOST_TOKENS_A_PHRASE, _MOST_PHRASES_A_CLAUSE = 30, 40


class Link(IntEnum):
    """What joins a phrase to the one before it. Where several stand together, the highest counts."""

    NONE = 0
    COMMA = 1
    AND = 2
    WITH = 3
    EFFECT = 4
    CAUSE = 5
    CLAUSE = 6


_LINKS = {
    Link.CAUSE: r"(?:due|secondary|related|attributed|attributable|owing) to|caused by|because of|resulting from|"
    r"from|(?:in the )?(?:setting|context) of|(?:as )?a result of|induced by|after|following",
    Link.EFFECT: r"induced|causing|resulting in|leading to",
    Link.WITH: r"with|complicated by|associated with|including|superimposed on|manifested by|as evidenced by|without",
    Link.AND: r"and|or|as well as|versus|vs|plus",
    Link.CLAUSE: r"but|however|although|though|whereas|because|while|when|who|for which|so that|if|since|until|unless",
    Link.COMMA: r"which|that|for|despite|requiring|post(?= )|not|no",
}
_LINK = re.compile(r"\b(?:" + "|".join(f"(?P<{link.name}>{words})" for link, words in _LINKS.items()) + r")\b")
_PUNCTUATION = re.compile(r"[,:()\[\]/&+=]|\s[-\u2013\u2014]|[-\u2013\u2014]\s|--")
_METASTATIC, _METASTASIS = normal_form("metastatic"), normal_form("metastasis")
# "Dr. Parkinson" and the "Stroke and Epilepsy Center" are no findings.
_PROPER_NAME = re.compile(
    r"\b(?:Dr|Mr|Mrs|Ms)\.? [A-Z][a-z]+|"
    r"\b(?:[A-Z][a-z]+ (?:and |& )?){1,4}(?:Center|Clinic|Associates|Institute|Foundation|Society)\b"
)
_LACKING = ("without", "no", "not")
_MEASURE = re.compile(r"(?:mg|mcg|g|ml|cc|mm|cm|units?|days?|weeks?|months?|years?|hours?|times|x|pounds|lbs?|kg)")


class Token(NamedTuple):
    word: str
    written: str
    """In lower case, and spelt out if it is an abbreviation."""
    start: int
    end: int
    implied: frozenset[str]


@dataclass(repr=False, eq=False)
class Phrase:
    link: Link
    tokens: list[Token] = field(default_factory=list)
    assertion: Assertion = field(default=Assertion(0))
    is_lacking: bool = False
    """It follows `without` or `no`, which denies it whatever the sentence says."""

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word for token in self.tokens for word in (token.word, *token.implied))

    @property
    def is_denied(self) -> bool:
        return self.is_lacking or Assertion.NEGATED in self.assertion


class _Word(NamedTuple):
    written: str
    start: int
    end: int
    link: Link


def clauses_of(
    document: Document, sentence: Sentence, expansions: Sequence[Expansion], form_of: Callable[[str], str]
) -> Iterator[list[Phrase]]:
    """The sentence's phrases, in runs that no term reaches across. `form_of` gives a word's normal form."""
    names = [match.span() for match in _PROPER_NAME.finditer(document.text, sentence.start, sentence.end)]
    words = [
        word for word in _words(document.text, sentence, expansions) if not any(a <= word.start < b for a, b in names)
    ]
    rewritten = rewrite([form_of(word.written) for word in words])
    links = _links(words, {at for _, first, last in rewritten for at in range(first + 1, last + 1)})
    cues = document.cue_spans(sentence)
    edges = sorted({edge for span in cues for edge in span})
    phrases, link, lacking, previous = list[Phrase](), Link.CLAUSE, False, -1
    for word, first, last in rewritten:
        start, end, written = words[first].start, words[last].end, words[last].written
        if first != previous:
            link, previous = max(link, words[first].link, links.get(first, Link.NONE)), first
        # "Metastatic breast cancer to the liver" tells of a metastasis in the liver.
        if (
            word == "to"
            and first not in links
            and phrases
            and any(one.word == _METASTATIC for one in phrases[-1].tokens)
        ):
            word, link = _METASTASIS, max(link, Link.WITH)
        if word == "with":  # from the rewriting of a phrase such as "metastatic to"
            link = max(link, Link.WITH)
        lacking |= written in _LACKING
        if first in links or word in word_list("function words") or _is_quantity(word, words, first, last):
            continue
        while edges and edges[0] <= start:  # a cue's scope starts or ends here
            link, _ = max(link, Link.COMMA), edges.pop(0)
        if link or len(phrases[-1].tokens) >= _MOST_TOKENS_A_PHRASE:
            phrases.append(Phrase(link, is_lacking=lacking))
        phrases[-1].tokens.append(Token(word, written, start, end, implied_by(word)))
        link, lacking = Link.NONE, False
    clause: list[Phrase] = []
    for phrase in phrases:
        phrase.assertion = document.assertion(phrase.tokens[0].start, phrase.tokens[-1].end)
        if clause and (phrase.link == Link.CLAUSE or len(clause) == _MOST_PHRASES_A_CLAUSE):
            yield clause
            clause = []
        clause.append(phrase)
    if clause:
        yield clause


def _words(text: str, sentence: Sentence, expansions: Sequence[Expansion]) -> Iterator[_Word]:
    position = last_end = sentence.start
    for expansion in (*expansions, Expansion(sentence.end, sentence.end, "")):
        for match in WORD.finditer(text, position, expansion.start):
            yield _Word(match[0].lower(), match.start(), match.end(), _mark(text[last_end : match.start()]))
            last_end = match.end()
        before, inner_end = text[last_end : expansion.start], 0
        for match in WORD.finditer(expansion.meaning):
            gap = expansion.meaning[inner_end : match.start()] if inner_end else before
            yield _Word(match[0].lower(), expansion.start, expansion.end, _mark(gap))
            inner_end = match.end()
        position = last_end = expansion.end


def _mark(gap: str) -> Link:
    if gap == " ":
        return Link.NONE
    if ";" in gap:
        return Link.CLAUSE
    return Link.AND if gap.strip() in ("/", "&", "+") else Link.COMMA if _PUNCTUATION.search(gap) else Link.NONE


def _links(words: Sequence[_Word], inside_a_name: set[int]) -> dict[int, Link]:
    """The positions of the linking words. `Acute and chronic` is one name, so its `and` links nothing."""
    line, found = " ".join(word.written for word in words), dict[int, Link]()
    for match in _LINK.finditer(line):
        first = line.count(" ", 0, match.start())
        if first not in inside_a_name and first + 1 not in inside_a_name:
            found |= dict.fromkeys(range(first, first + match[0].count(" ") + 1), Link[match.lastgroup or ""])
    return found


def _is_quantity(word: str, words: Sequence[_Word], first: int, last: int) -> bool:
    """The numbers of `stage 3` and `CKD 3` name a condition, but not those of `3 days`, `3.5` or `IV fluids`."""
    if first != last or not word.isdigit():
        return False
    is_measure = first + 1 < len(words) and _MEASURE.fullmatch(words[first + 1].written)
    is_named = first and words[first].link == Link.NONE and words[first - 1].written in written_list("before a number")
    return bool(is_measure or not is_named)
