"""Carries offsets from the plain text of an HTML or RTF note back to the note as it was written."""

import re
from bisect import bisect_left, bisect_right

from rapidfuzz.distance import Levenshtein

_WORD = re.compile(r"[^\W_]+")
_WORD_OR_MARKUP = re.compile(r"<[a-zA-Z/!][^<>]*>|&#?\w+;|\\'\w\w|\\[a-z]+-?\d*|([^\W_]+)")


class SourceOffsets:
    """Aligns the words of the two texts. One that markup cuts in two gets the place of the pieces."""

    def __init__(self, plain: str, source: str) -> None:
        words, written = list(_WORD.finditer(plain)), [one for one in _WORD_OR_MARKUP.finditer(source) if one[1]]
        self._starts, self._ends = [word.start() for word in words], [word.end() for word in words]
        self._places: list[tuple[int, int]] = []
        steps = Levenshtein.opcodes([word[0] for word in words], [word[0] for word in written], score_hint=64)
        for step in steps:
            for at in range(step.src_end - step.src_start):
                if step.tag == "delete":  # as a list's numbers, which the source does not spell out
                    self._places.append((edge := self._places[-1][1] if self._places else 0, edge))
                else:
                    self._places.append(written[min(step.dest_start + at, step.dest_end - 1)].span())

    def span(self, start: int, end: int) -> tuple[int, int]:
        first, last = bisect_right(self._ends, start), bisect_left(self._starts, end) - 1
        return (self._places[first][0], self._places[last][1]) if first <= last else (0, 0)
