"""Finds the body parts that a phrase names."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from medcode_spark.coders.builtin.procedures.books import ProcedureBooks
from medcode_spark.coders.builtin.procedures.patterns import rows

_FILLERS = frozenset({"of", "the", "right", "left", "bilateral", "and"})
_REGIONS = "WXY"  # a general region is coded only where no body part is named (B2.1a), so its title is no name
_MOST_WORDS_BETWEEN = 2


class Site(NamedTuple):
    part: str
    """The body system and the body part. Of a pair, it is the right one."""
    positions: frozenset[int]
    """Which of the phrase's words name it."""
    is_region: bool


class _Term(NamedTuple):
    words: frozenset[str]
    parts: Sequence[str]
    is_region: bool = False


class Anatomy:
    def __init__(self, books: ProcedureBooks) -> None:
        self._terms: dict[str, list[_Term]] = defaultdict(list)
        self._stems: dict[str, _Term] = {}
        for parts, names in rows("anatomy.tsv"):
            for name in names.split(", "):
                term = _Term(frozenset(_words(name)), parts.lstrip("~").split(), parts.startswith("~"))
                if name.endswith("-"):
                    self._stems[name[:-1]] = term
                else:
                    self._add(term)
        for part, name in books["part_names"].items():
            if part[0] not in _REGIONS and not re.search("Left|Bilateral", name):
                self._add(_Term(frozenset(_words(name)), [part]))
        for name, listed in books["body_part_key"].items():
            self._add(_Term(frozenset(_words(name)), listed))

    def sites(self, phrase: str, fits: Callable[[str], bool]) -> list[Site]:
        """The parts that `fits` allows, in the phrase's order. Longer names win, and regions come last."""
        words, found = _words(phrase), []
        for at, word in enumerate(words):
            for term in self._terms.get(word, ()):
                reach = len(term.words) + _MOST_WORDS_BETWEEN
                near = sorted(range(max(at - reach + 1, 0), min(at + reach, len(words))), key=lambda i: -abs(i - at))
                positions = {words[i]: i for i in near if words[i] in term.words}
                if len(positions) == len(term.words) and (part := next(filter(fits, term.parts), None)):
                    found.append(Site(part, frozenset(positions.values()), term.is_region))
        kept: list[Site] = []
        for site in sorted(found, key=lambda site: (-len(site.positions), site.is_region)):
            if all(site.positions.isdisjoint(other.positions) for other in kept):
                kept.append(site)
        return sorted(kept, key=lambda site: (site.is_region, min(site.positions)))

    def part_in_word(self, word: str, fits: Callable[[str], bool]) -> str | None:
        """The part that a word such as `nephropexy` starts with."""
        stems = (word.lower()[:length] for length in range(len(word), 2, -1))
        return next(
            (part for stem in stems if stem in self._stems for part in self._stems[stem].parts if fits(part)), None
        )

    def _add(self, term: _Term) -> None:
        if term.words:
            self._terms[min(term.words)].append(term)


def _words(phrase: str) -> list[str]:
    """In lower case and singular."""
    found = re.findall(r"[a-z0-9]+", re.sub(r"\s?['\u2019]s\b", "", phrase.lower()))
    return [re.sub(r"(?<=\w{3})(?<![siu])s$", "", re.sub(r"ies$", "y", word)) for word in found if word not in _FILLERS]
