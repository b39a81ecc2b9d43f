"""Finds terms in a passage. Their words may come in any order, lie apart, or be missing."""

from typing import NamedTuple

import numpy as np

from medcode_spark.coders.linker.lexicon import MIN_STRENGTH, WordVariants
from medcode_spark.coders.linker.terms import ABSENT, MOST_WORDS, Origin, Terms
from medcode_spark.jit import kernel

WHOLE = 0.85
_LEAST_COVER = 0.42
_REACH = 120
_MOST_PHRASES, _MOST_TITLES, _MOST_OF_A_FAMILY, _MOST_OF_A_CODE, _MOST_A_WORD = 6, 10, 5, 3, 24
_FIRST_TITLE_ORIGIN = int(Origin.TITLE)


class Matches(NamedTuple):
    """A row for each occurrence of a term."""

    term: np.ndarray
    anchor: np.ndarray
    """The word from which the others were looked for."""
    cover: np.ndarray
    """The share of the term that was found, discounted for doubtful and distant words."""
    positions: np.ndarray
    """(matches, MOST_WORDS): where each of the term's words is, or `ABSENT`."""
    strengths: np.ndarray

    def take(self, rows: np.ndarray) -> "Matches":
        return Matches(*(column[rows] for column in self))

    @property
    def first(self) -> np.ndarray:
        return np.where(self.positions == ABSENT, self.anchor[:, None], self.positions).min(1)

    @property
    def last(self) -> np.ndarray:
        return self.positions.max(1)


def find_terms(
    terms: Terms, term_prior: np.ndarray, variants: WordVariants, sentence_of: np.ndarray, in_mention: np.ndarray
) -> Matches:
    """`term_prior` ranks terms of equal cover, and 0 hides one. At a word that is not `in_mention` (words, systems),
    only whole terms count."""
    found = Matches(*_search(terms, term_prior, variants, sentence_of, in_mention))
    keys = (found.last, found.first, terms.origin[found.term] >= Origin.TITLE, terms.label[found.term])
    order = np.lexsort((-(found.cover**4) * term_prior[found.term], *keys))
    return found.take(order[np.any([np.diff(key[order].astype(int), prepend=-1) != 0 for key in keys], axis=0)])


@kernel
def _nearness(distance: int, sentences_apart: int) -> float:
    if sentences_apart:
        return max(0.4, 0.62 - 0.04 * sentences_apart) - 1e-4 * distance
    return max(0.72, 1 - 0.025 * max(0, distance - 2)) - 1e-4 * distance


@kernel
def _search(
    terms: Terms, term_prior: np.ndarray, variants: WordVariants, sentence_of: np.ndarray, in_mention: np.ndarray
) -> tuple[np.ndarray, ...]:
    words, systems = in_mention.shape
    room, count = words * systems * 2 * _MOST_A_WORD, 0
    found, anchors, covers = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.float32)
    positions, strengths = np.empty((room, MOST_WORDS), np.int32), np.empty((room, MOST_WORDS), np.float32)
    # For each term word, its best occurrence as seen from the anchor.
    value = np.zeros(len(terms.posting_starts), np.float32)
    place, strength = np.zeros(len(value), np.int32), np.zeros(len(value), np.float32)
    tried = np.full(len(term_prior), -1, np.int32)
    near, near_cover = np.empty(len(term_prior), np.int32), np.empty(len(term_prior), np.float32)
    for anchor in range(words):
        if variants.starts[anchor] == variants.starts[anchor + 1]:
            continue
        low, high = max(0, anchor - _REACH), min(words, anchor + _REACH)
        for position in range(low, high):
            nearness = _nearness(abs(position - anchor), abs(sentence_of[position] - sentence_of[anchor]))
            for at in range(variants.starts[position], variants.starts[position + 1]):
                word, worth = variants.words[at], variants.strengths[at] * nearness
                if worth > value[word] and worth >= MIN_STRENGTH:
                    value[word], place[word], strength[word] = worth, position, variants.strengths[at]

        candidates = 0
        for word in variants.words[variants.starts[anchor] : variants.starts[anchor + 1]]:
            if place[word] != anchor:
                continue
            for term in terms.postings[terms.posting_starts[word] : terms.posting_starts[word + 1]]:
                if tried[term] == anchor or term_prior[term] == 0:
                    continue
                tried[term], cover = anchor, 0.0
                for slot in range(MOST_WORDS):
                    if terms.words[term, slot] == ABSENT:
                        break
                    cover += terms.shares[term, slot] * value[terms.words[term, slot]]
                if cover >= (_LEAST_COVER if in_mention[anchor, terms.system[term]] else WHOLE):
                    near[candidates], near_cover[candidates] = term, cover
                    candidates += 1

        for index in _choose(terms, near[:candidates], near_cover[:candidates], term_prior, systems):
            found[count], anchors[count], covers[count] = near[index], anchor, near_cover[index]
            for slot in range(MOST_WORDS):
                word = terms.words[near[index], slot]
                present = word != ABSENT and value[word] > 0
                positions[count, slot] = place[word] if present else ABSENT
                strengths[count, slot] = strength[word] if present else 0
            count += 1
        value[variants.words[variants.starts[low] : variants.starts[high]]] = 0
    return found[:count], anchors[:count], covers[:count], positions[:count], strengths[:count]


@kernel
def _choose(terms: Terms, near: np.ndarray, covers: np.ndarray, term_prior: np.ndarray, systems: int) -> np.ndarray:
    """The best few phrases and titles of each system, and not all from one code or category."""
    chosen, counts = np.full((systems, 2, _MOST_A_WORD), -1), np.zeros((systems, 2), np.int64)
    for index in np.argsort(-(covers**3) * term_prior[near], kind="mergesort"):
        term = near[index]
        system, is_title = terms.system[term], int(terms.origin[term] >= _FIRST_TITLE_ORIGIN)
        count = counts[system, is_title]
        most = _MOST_TITLES if is_title else _MOST_A_WORD if covers[index] >= WHOLE else _MOST_PHRASES
        if count >= most:
            continue
        repeats = relatives = 0
        for earlier in chosen[system, is_title, :count]:
            repeats += terms.label[near[earlier]] == terms.label[term]
            relatives += terms.family[near[earlier]] == terms.family[term]
        allowed = _MOST_OF_A_CODE if covers[index] >= WHOLE and not is_title else 1
        if repeats < allowed and not (is_title and relatives >= _MOST_OF_A_FAMILY):
            chosen[system, is_title, count] = index
            counts[system, is_title] += 1
    return chosen.ravel()[chosen.ravel() >= 0]
