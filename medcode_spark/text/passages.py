"""A note as words in sentences, in pieces small enough that memory does not grow with the note."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

import numpy as np

from medcode_spark.records import Encounter, Evidence, Mention, Note
from medcode_spark.text.tokenizer import Tokenizer

_MOST_WORDS_A_SENTENCE, _MOST_WORDS_A_PASSAGE = 100, 1500
_LONGEST_ABBREVIATION = 2
# A stop, and then a space before any word. It is sought from the last stop only, or a run of dots would take long.
_STOP = re.compile(r"[.!?][^\w\s.!?]*+\s")


class Gap(IntEnum):
    """What stands between a word and the one before it."""

    SPACE = 0
    JOINER = 1
    BRACKET = 2
    COMMA = 3
    COLON = 4
    SENTENCE = 5


@dataclass(frozen=True, repr=False)
class Passage:
    """Whole sentences of one note. Each array has an entry for each word, and offsets are into the note."""

    note: Note
    words: list[str]
    starts: np.ndarray
    ends: np.ndarray
    gaps: np.ndarray

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def sentence_of(self) -> np.ndarray:
        return np.cumsum(self.gaps == Gap.SENTENCE) - 1

    @cached_property
    def sentences(self) -> list[range]:
        return [range(*pair) for pair in pairwise([*np.flatnonzero(self.gaps == Gap.SENTENCE).tolist(), len(self)])]

    @cached_property
    def written(self) -> list[str]:
        """The words with their case and accents."""
        return [self.note.text[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def covered_by(self, place: Evidence) -> list[int]:
        """The positions of the words that these spans touch."""
        if place.note_id != self.note.note_id:
            return []
        runs = (
            range(self.ends.searchsorted(start, "right"), self.starts.searchsorted(end)) for start, end in place.spans
        )
        return sorted({position for run in runs for position in run})

    def locate(self, mentions: Sequence[Mention]) -> list[tuple[Mention, list[int]]]:
        return [(mention, positions) for mention in mentions if (positions := self.covered_by(mention.place))]

    def evidence(self, positions: Sequence[int]) -> Evidence:
        """One span for each unbroken run of these ascending positions."""
        runs = np.split(np.asarray(positions), np.flatnonzero(np.diff(positions) > 1) + 1)
        return Evidence(self.note.note_id, tuple((int(self.starts[run[0]]), int(self.ends[run[-1]])) for run in runs))


def passages_of(encounter: Encounter) -> Iterator[Passage]:
    for note in encounter.notes:
        words, (starts, ends, _) = Tokenizer().words(note.text), Tokenizer().scan(note.text)
        gaps = _gaps(note.text, starts.tolist(), ends.tolist())
        breaks, first = np.append(np.flatnonzero(gaps == Gap.SENTENCE), len(words)), 0
        while first < len(words):
            stop = breaks[breaks.searchsorted(first + _MOST_WORDS_A_PASSAGE, "right") - 1]
            yield Passage(note, words[first:stop], starts[first:stop], ends[first:stop], gaps[first:stop])
            first = stop


def _gaps(text: str, starts: list[int], ends: list[int]) -> np.ndarray:
    gaps, sentence_start = np.full(len(starts), Gap.SENTENCE, np.int8), 0
    for position in range(1, len(starts)):
        between = text[ends[position - 1] : starts[position]]
        if position - sentence_start < _MOST_WORDS_A_SENTENCE:
            gaps[position] = _kind_of_gap(between, ends[position - 1] - starts[position - 1], text[starts[position]])
        if gaps[position] == Gap.SENTENCE:
            sentence_start = position
    return gaps


def _kind_of_gap(between: str, length_before: int, next_letter: str) -> Gap:
    if between == " ":
        return Gap.SPACE
    if _STOP.search(between) and (length_before > _LONGEST_ABBREVIATION or not next_letter.islower()):
        return Gap.SENTENCE
    # Many systems wrap lines in mid-sentence, so one line break alone ends nothing.
    if between.count("\n") > 1 or ("\n" in between and (next_letter.isupper() or "-" in between)):
        return Gap.SENTENCE
    for marks, gap in ((":;", Gap.COLON), (",", Gap.COMMA), ("()[]", Gap.BRACKET)):
        if any(mark in between for mark in marks):
            return gap
    return Gap.JOINER if between.strip() else Gap.SPACE
