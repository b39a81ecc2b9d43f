"""Reads the codes that a note of the tabular list cites, such as `E08-E13 with .51-.52`."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import takewhile

from medcode_spark.codes.ranges import Range, place_of

_CODE = r"\b((?:[A-Z]\d[0-9A-Z]|QA\d)(?:\.[0-9A-Z]{1,4})?)\b\.?(?:-(?! ?[A-Z]\d))?"
_SPAN = re.compile(rf"{_CODE}(?:(?: ?- ?| to ){_CODE})?")
_POSITION = r"(?:fourth|fifth|sixth|six|seventh|[4-7]th|final)"
_QUALIFIER = re.compile(
    rf",? ?with (?:(?P<positions>{_POSITION}(?: (?:or|to) {_POSITION})?)[- ]characters? [-.]?|\.)"
    r"(?P<first>[0-9A-Z]+)\b(?:-\.?(?P<last>\d+))?-?"
)
_LIST = re.compile(rf"(?:{_SPAN.pattern}(?:{_QUALIFIER.pattern})?(?:[,;.]? ?(?:and |or )?))+")
_CONDITION_IN_WORDS = re.compile(r" ?with\b(?! [a-z0-9 ]+ to (?:indicate|identify))")
# What comes between the dot and the characters that the note gives. An intent stands fifth only before a placeholder.
_PATTERNS = {
    "": "{}",
    "fourth": "{}",
    "fifth": ".{}",
    "sixth": "..{}",
    "seventh": "...{}",
    "fifth to sixth": ".{}",
    "fifth or sixth": "(.{0}X|..{0})",
    "final": "(.{0}X|.{0}$|..{0})",
}
_SPELLINGS = {"4th": "fourth", "5th": "fifth", "6th": "sixth", "six": "sixth", "7th": "seventh"}


class Citations:
    def __init__(self, codes: Iterable[str]) -> None:
        self._places = sorted({place_of("ICD10CM", code) for code in codes})

    def ranges(self, note: str) -> Iterator[Range]:
        """A list that is followed by a condition in words, such as `with ketoacidosis`, gives nothing."""
        for listed in _LIST.finditer(note):
            if _CONDITION_IN_WORDS.match(note, listed.end()):
                continue
            bracketed = note.count("(", 0, listed.start()) > note.count(")", 0, listed.start())
            # In a note that has codes in brackets, `vitamin B12` and the like are only words.
            if not bracketed and re.search(rf"\({_CODE}", note):
                continue
            for span in _SPAN.finditer(note, *listed.span()):
                whole = Range.of("ICD10CM", span[1], span[2])
                if qualifier := _QUALIFIER.match(note, span.end()):
                    yield from self._narrowed(whole, qualifier)
                elif bracketed or any(self._within(whole)):
                    yield whole

    def _within(self, whole: Range) -> Iterator[str]:
        start = bisect_left(self._places, whole.first)
        return takewhile(whole.holds, map(self._places.__getitem__, range(start, len(self._places))))

    def _narrowed(self, whole: Range, qualifier: re.Match[str]) -> Iterator[Range]:
        """The highest codes of the range that have the given characters."""
        first, last = qualifier["first"], qualifier["last"]
        values = [str(value).zfill(len(first)) for value in range(int(first), int(last) + 1)] if last else [first]
        positions = " ".join(_SPELLINGS.get(word, word) for word in (qualifier["positions"] or "").split())
        if positions not in _PATTERNS:
            return
        pattern, found = re.compile(_PATTERNS[positions].format(f"(?:{'|'.join(values)})")), "~"
        for place in self._within(whole):
            if not place.startswith(found) and pattern.match(place, 4):
                yield Range(found := place, place)
