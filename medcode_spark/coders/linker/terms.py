"""The phrases that point to codes, each as a few weighted word stems."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

MOST_WORDS = 10
ABSENT = -1
_LEAST_KEY_SHARE = 0.15


class Origin(IntEnum):
    MENTION = 0
    MINED = 1
    TITLE = 2
    SYNONYM = 3


class Term(NamedTuple):
    label: int
    origin: Origin
    weights: dict[str, float]
    """By stem, in the phrase's order."""


class Terms(NamedTuple):
    """A row for each term. A tuple of arrays, so that compiled code can take it whole."""

    words: np.ndarray
    """(terms, MOST_WORDS) numbers in the lexicon, padded with `ABSENT`."""
    shares: np.ndarray
    """Each word's share of the term's weight."""
    mass: np.ndarray
    label: np.ndarray
    origin: np.ndarray
    system: np.ndarray
    family: np.ndarray
    """A number for the category of the term's code."""
    postings: np.ndarray
    """The terms in which each word is a key word, from `posting_starts[word]`."""
    posting_starts: np.ndarray

    @classmethod
    def of(cls, terms: Sequence[Term], systems: np.ndarray, families: np.ndarray) -> tuple["Terms", list[str]]:
        """`systems` and `families` are by label. Also returns the stems in the order of their numbers."""
        stems = sorted({word for term in terms for word in term.weights})
        numbers = {word: number for number, word in enumerate(stems)}
        words = np.full((len(terms), MOST_WORDS), ABSENT, np.int32)
        weights = np.zeros(words.shape, np.float32)
        for row, term in enumerate(terms):
            kept = list(term.weights)
            if len(kept) > MOST_WORDS:
                kept = sorted(sorted(kept, key=term.weights.__getitem__)[-MOST_WORDS:], key=kept.index)
            words[row, : len(kept)] = [numbers[word] for word in kept]
            weights[row, : len(kept)] = [term.weights[word] for word in kept]
        mass = weights.sum(1)
        shares = weights / mass[:, None]
        rows, columns = np.nonzero(shares >= np.minimum(_LEAST_KEY_SHARE, shares.max(1, keepdims=True)))
        order = np.argsort(words[rows, columns], kind="stable")
        starts = words[rows, columns][order].searchsorted(np.arange(len(stems) + 1))
        label = np.array([term.label for term in terms], np.int32)
        origin = np.array([term.origin for term in terms], np.int8)
        system, family = systems[label].astype(np.int8), families[label].astype(np.int32)
        return cls(words, shares, mass, label, origin, system, family, rows[order].astype(np.int32), starts), stems
