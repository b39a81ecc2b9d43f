"""Turns the titles of a code set into terms, by leaving out what no clinician would write."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

from medcode_spark.coders.linker.terms import Origin, Term
from medcode_spark.codes.systems import category_of
from medcode_spark.codes.tabular import Entry
from medcode_spark.records import Code
from medcode_spark.text.spelling import stem
from medcode_spark.text.tokenizer import Tokenizer

# ICD's conventions: brackets are optional, and what is "without" or "unspecified" goes unsaid.
_NOT_IN_NOTES = re.compile(
    r"\([^)]*\)|\[[^\]]*\]|\b(?:with or without|without|except|other than|unspecified (?:whether|as to))\b[^,]*"
    r"|(?:, not\b|\bnot (?:elsewhere|otherwise|specified|having))[^,]*|\binitial encounter(?: for closed fracture)?"
    r"|\bunspecified (?:side|type|organism|cause|behavior|eye|ear|severity|degree|trimester|female)\b|, uncomplicated",
    re.IGNORECASE,
)
_STOP_WORDS = """of the and or in to with due for by from on at as an into using via than unspecified other specified
nos nec elsewhere classified encounter approach s site sites part parts any""".split()  # noqa: SIM905
_QUALIFIER_WEIGHT = 0.3


def title_terms(labels: Sequence[Code], entries: Mapping[Code, Entry]) -> tuple[list[Term], dict[str, str]]:
    """The terms, and a spelling for each of their stems. A word weighs more the fewer categories have it."""
    phrases = [
        (number, Origin.SYNONYM if place else Origin.TITLE, _words(phrase, code.system))
        for number, code in enumerate(labels)
        if code in entries
        for place, phrase in enumerate((entries[code].title, *entries[code].synonyms))
    ]
    _split.cache_clear()
    categories = list(map(category_of, labels))
    sizes = Counter(category.system for category in set(categories))
    pairs = {(categories[number], stem(word)) for number, _, words in phrases for word in words}
    spread = Counter((category.system, word) for category, word in pairs)
    weight = {key: math.log(1 + (sizes[key[0]] + 20) / count) for key, count in spread.items()}
    terms: dict[tuple[int, frozenset[str]], Term] = {}
    for number, origin, words in phrases:
        weights = {stem(word): factor * weight[labels[number].system, stem(word)] for word, factor in words.items()}
        if weights:
            terms.setdefault((number, frozenset(weights)), Term(number, origin, weights))
    uses = Counter(word for _, _, words in phrases for word in words)
    return list(terms.values()), {stem(word): word for word, _ in reversed(uses.most_common())}


def _words(phrase: str, system: str) -> dict[str, float]:
    words: dict[str, float] = {}
    for place, clause in enumerate(_NOT_IN_NOTES.sub("", phrase).split(",")):
        # After its first comma, a procedure's title gives the approach and the like, which notes seldom spell out.
        factor = _QUALIFIER_WEIGHT if place and system == "ICD10PCS" else 1.0
        for word in _split(clause):
            words.setdefault(word, factor)
    return words


@cache
def _split(clause: str) -> list[str]:
    return [word for word in Tokenizer().words(clause) if word not in _STOP_WORDS]
