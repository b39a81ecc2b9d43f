"""A term is a set of words that names a code. The dictionary finds the terms whose words a sentence has."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import lru_cache
from typing import NamedTuple, TypedDict

from rapidfuzz.distance import OSA

from medcode_spark.coders.builtin.lexicon import normal_form

_SHORTEST_RESPELT = 7
_CONFUSED = str.maketrans("eiouycktz", "aaaaassss")
_OPTIONAL_WEIGHT = 6.0  # of a word that no term needs


class Term(NamedTuple):
    words: frozenset[str]
    optional: frozenset[str]
    codes: tuple[str, ...]
    """The first may need more characters. Any other must go with it."""
    penalty: float
    """Decides between terms that match equally well. It is higher for less direct sources."""
    complication: frozenset[str] = frozenset()
    """Those of `words` that follow the Index's `with`, which presumes that the two conditions are related."""
    spellings: frozenset[str] = frozenset()
    """For a book's term of one word: how it must be written. Alone, `wanted` is not `Want`, nor `will` `Willis`."""


class StoredDictionary(TypedDict):
    terms: dict[str, str]
    """By each term's rarest word, a line for each term."""
    weights: dict[str, float]
    common: list[str]
    """The long words that name a common condition alone, for which a misspelling is worth a guess."""


def store_terms(terms: Iterable[Term]) -> StoredDictionary:
    best: dict[tuple[frozenset[str], tuple[str, ...]], Term] = {}
    for term in sorted(terms, key=lambda term: term.penalty):
        first = best.setdefault((term.words, term.codes), term)
        if not term.optional <= first.optional or term.complication or term.spellings:
            best[term.words, term.codes] = first._replace(
                optional=first.optional | term.optional,
                complication=first.complication or term.complication,
                spellings=first.spellings | term.spellings,
            )
    uses = Counter(word for term in best.values() for word in term.words)
    # A word says more the fewer categories it is used for.
    spread = Counter(word for word, _ in {(word, term.codes[0][:3]) for term in best.values() for word in term.words})
    lines = defaultdict(list)
    for term in best.values():
        groups = (
            sorted(term.words),
            sorted(term.optional - term.words),
            term.codes,
            sorted(term.complication),
            sorted(term.spellings),
        )
        rarest = min(term.words, key=lambda word: (uses[word], word))
        lines[rarest].append("|".join([*map(" ".join, groups), f"{term.penalty:g}"]))
    return {
        "terms": {word: "\n".join(sorted(own)) for word, own in sorted(lines.items())},
        "common": sorted(
            word
            for term in best.values()
            if term.penalty < 0
            for word in term.words
            if len(term.words) == 1 and len(word) >= _SHORTEST_RESPELT
        ),
        "weights": {word: round(3 + math.log(2000 / (1 + count)) / 2, 2) for word, count in sorted(spread.items())},
    }


class Dictionary:
    def __init__(self, stored: StoredDictionary) -> None:
        self._lines, self._weights = stored["terms"], stored["weights"]
        self._common: dict[str, list[str]] = defaultdict(list)
        for word in stored["common"]:
            self._common[_letters(word)].append(word)
        self.form_of = lru_cache(maxsize=1 << 16)(self._form)
        self._filed_under = lru_cache(maxsize=8192)(self._parse)

    def weight(self, word: str) -> float:
        return self._weights.get(word, _OPTIONAL_WEIGHT)

    def within(self, words: Set[str]) -> Iterator[Term]:
        for word in sorted(words & self._lines.keys()):
            for term in self._filed_under(word):
                if term.words <= words:
                    yield term

    def _form(self, written: str) -> str:
        """A word's normal form. One that no term has may be one slip from a common name, as `pnuemonia` is."""
        word = normal_form(written)
        if word in self._weights or len(word) < _SHORTEST_RESPELT or not word.isalpha():
            return word
        return next((one for one in self._common.get(_letters(word), ()) if OSA.distance(word, one) == 1), word)

    def _parse(self, word: str) -> list[Term]:
        rows = (line.split("|") for line in self._lines[word].split("\n"))
        return [
            Term(
                _words(words),
                _words(optional),
                tuple(codes.split()),
                float(penalty),
                _words(complication),
                _words(spellings),
            )
            for words, optional, codes, complication, spellings, penalty in rows
        ]


def _letters(word: str) -> str:
    """The same for two spellings that swap letters or confuse their sounds, and not for hopeless and homeless."""
    return word[0] + "".join(sorted(word[1:].translate(_CONFUSED)))


@lru_cache(maxsize=1 << 14)
def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())
