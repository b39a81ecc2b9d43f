"""From an encounter's notes to token ids, and from token positions back to the notes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medcode_spark.jit import kernel
from medcode_spark.text.tokenizer import Tokenizer, hash_words

PADDING, UNKNOWN, FIRST_WORD = 0, 1, 2


@dataclass(frozen=True, slots=True, repr=False)
class Tokens:
    """The tokens of several notes, read as one sequence."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    note_starts: np.ndarray
    """Where each note begins, in the offsets that `starts` and `ends` use."""

    def locate(self, centres: np.ndarray, before: int, after: int) -> tuple[np.ndarray, ...]:
        """The note, start and end of a window of tokens around each centre, kept inside its note."""
        note = np.searchsorted(self.note_starts, self.starts[centres], side="right") - 1
        bounds = np.append(np.searchsorted(self.starts, self.note_starts), len(self.ids))
        first = np.maximum(centres - before, bounds[note])
        last = np.minimum(centres + after, bounds[note + 1] - 1)
        return note, self.starts[first] - self.note_starts[note], self.ends[last] - self.note_starts[note]


class Vocabulary:
    def __init__(self, words: Sequence[str], tokenizer: Tokenizer) -> None:
        self.words = list(words)
        self.tokenizer = tokenizer
        self._hashes, self._ids = _build_index(hash_words(self.words))

    def __len__(self) -> int:
        return len(self.words) + FIRST_WORD

    def encode(self, texts: Sequence[str]) -> Tokens:
        scan = self.tokenizer.scan("\n".join(texts))
        note_starts = np.cumsum([0, *(len(text) + 1 for text in texts[:-1])])
        return Tokens(_look_up(scan.hashes, self._hashes, self._ids), scan.starts, scan.ends, note_starts)

    def token_ids(self, texts: Sequence[str]) -> np.ndarray:
        return self.encode(texts).ids


@kernel
def _find_slot(value: np.uint64, hashes: np.ndarray, ids: np.ndarray) -> int:
    mask = len(ids) - 1
    slot = np.int64(value ^ (value >> np.uint64(32))) & mask
    while ids[slot] != UNKNOWN and hashes[slot] != value:
        slot = (slot + 1) & mask
    return slot  # type: ignore[return-value]


@kernel
def _build_index(word_hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An open-addressing table, at most half full."""
    size = 2
    while size <= 2 * len(word_hashes):
        size *= 2
    hashes, ids = np.zeros(size, np.uint64), np.full(size, UNKNOWN, np.int32)
    for index in range(len(word_hashes)):
        slot = _find_slot(word_hashes[index], hashes, ids)
        hashes[slot], ids[slot] = word_hashes[index], index + FIRST_WORD
    return hashes, ids


@kernel
def _look_up(token_hashes: np.ndarray, hashes: np.ndarray, ids: np.ndarray) -> np.ndarray:
    found = np.empty(len(token_hashes), np.int32)
    for index in range(len(token_hashes)):
        found[index] = ids[_find_slot(token_hashes[index], hashes, ids)]
    return found
