"""Sentences as an encoder's word pieces, packed into windows that cover the whole passage."""

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from medcode_spark.text.passages import Passage

if TYPE_CHECKING:
    from tokenizers import Tokenizer

NO_WORD = -1


class Window(NamedTuple):
    ids: np.ndarray
    words: np.ndarray
    """For each piece, its word's position in the passage, or `NO_WORD` for punctuation and special tokens."""
    sentence_starts: np.ndarray


class Packer:
    def __init__(self, tokenizer: "Tokenizer", size: int) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        self.tokenizer = tokenizer
        sample = tokenizer.encode("a")
        inner = np.flatnonzero(np.logical_not(sample.special_tokens_mask))
        self.opening, self.closing = sample.ids[: inner[0]], sample.ids[inner[-1] + 1 :]
        self._room = size - len(self.opening) - len(self.closing)

    def windows(self, passage: Passage) -> list[Window]:
        """A window ends with a sentence, unless that sentence alone overfills it."""
        ids, words, breaks = self._encode(passage)
        windows, first = [], 0
        before, after = (np.full(len(frame), NO_WORD) for frame in (self.opening, self.closing))
        while first < len(ids):
            stop = breaks[breaks.searchsorted(first + self._room, "right") - 1]
            stop = stop if stop > first else first + self._room
            framed = np.array([*self.opening, *ids[first:stop], *self.closing])
            starts = breaks[(breaks > first) & (breaks < stop)] - first + len(before)
            windows.append(Window(framed, np.concatenate([before, words[first:stop], after]), starts))
            first = stop
        return windows

    def _encode(self, passage: Passage) -> tuple[list[int], np.ndarray, np.ndarray]:
        edges = [*(int(passage.starts[sentence.start]) for sentence in passage.sentences), int(passage.ends[-1]) + 1]
        ids, offsets, breaks = [], [], [0]
        for start, end in pairwise(edges):
            encoded = self.tokenizer.encode(passage.note.text[start:end].rstrip(), add_special_tokens=False)
            ids += encoded.ids
            offsets += [(start + first, start + last) for first, last in encoded.offsets]
            breaks.append(len(ids))
        starts, ends = np.array(offsets, int).reshape(-1, 2).T
        words = np.minimum(passage.ends.searchsorted(starts, "right"), len(passage) - 1)
        touches = (ends > passage.starts[words]) & (starts < passage.ends[words])
        return ids, np.where(touches, words, NO_WORD), np.array(breaks)
