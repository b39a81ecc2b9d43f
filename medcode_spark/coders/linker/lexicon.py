"""Which of the terms' words a word of a note may stand for, and how surely."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Indel

from medcode_spark.text.spelling import sound, stem

Relations = Mapping[str, Sequence[tuple[int, float]]]
"""By stem or affix: the numbers of related term words, each with a strength from 0 to 1."""

MIN_STRENGTH = 0.3
_SHORTEST_TO_COMPARE, _LONGEST_TO_COMPARE = 4, 40
_MIN_SIMILARITY, _MOST_SPELLINGS, _MOST_VARIANTS = 0.76, 8, 14
_CACHE_SIZE, _WORDS_AT_ONCE = 200_000, 256


class WordVariants(NamedTuple):
    """The term words that word n may stand for lie from `starts[n]` to `starts[n + 1]`."""

    starts: np.ndarray
    words: np.ndarray
    strengths: np.ndarray


def units_of(word_stem: str) -> list[str]:
    """The stem, and the affixes that carry meaning in compounds such as nephr-ectomy."""
    prefix = [f"{word_stem[:4]}-"] if len(word_stem) >= 6 else []
    suffix = [f"-{word_stem[-5:]}"] if len(word_stem) >= 7 else []
    return [word_stem, *prefix, *suffix]


class Lexicon:
    def __init__(self, stems: Sequence[str], in_titles: np.ndarray, meanings: Relations) -> None:
        """`meanings` relates words that an encoder found alike."""
        self.stems, self.in_titles, self.meanings = stems, in_titles, meanings
        self.numbers = {word: number for number, word in enumerate(stems)}
        self._by_sound: dict[str, list[int]] = defaultdict(list)
        for number, word in enumerate(stems):
            if len(word) >= 3 and word.isalpha():
                self._by_sound[sound(word)].append(number)
        self._sounds = list(self._by_sound)
        self._cache: dict[str, dict[int, float]] = {}

    def read(self, words: Sequence[str], translations: Relations) -> WordVariants:
        """`translations` are the relations learnt from annotated mentions."""
        stems = list(map(stem, words))
        found = {word: _with_translations(word, own, translations) for word, own in self.related(stems).items()}
        pairs = np.array([pair for word in stems for pair in found[word]]).reshape(-1, 2)
        starts = np.cumsum([0, *(len(found[word]) for word in stems)])
        return WordVariants(starts, pairs[:, 0].astype(np.int32), pairs[:, 1].astype(np.float32))

    def related(self, stems: Iterable[str]) -> dict[str, dict[int, float]]:
        """By spelling and by meaning. Neither depends on labels."""
        distinct, known = set(stems), self._cache
        if len(known) > _CACHE_SIZE:
            known = self._cache = {}
        new = list(distinct - known.keys())
        for first in range(0, len(new), _WORDS_AT_ONCE):
            batch = new[first : first + _WORDS_AT_ONCE]
            sounds = [sound(word) if len(word) <= _LONGEST_TO_COMPARE and word.isalpha() else "" for word in batch]
            similarity = process.cdist(
                sounds, self._sounds, scorer=Indel.normalized_similarity, score_cutoff=_MIN_SIMILARITY
            )
            for word, own_sound, row in zip(batch, sounds, similarity, strict=True):
                found = self._similar_spellings(own_sound, row) if len(word) >= _SHORTEST_TO_COMPARE else {}
                for number, strength in self.meanings.get(word, ()):
                    found[number] = min(0.97, 1 - (1 - found.get(number, 0)) * (1 - strength))
                if word in self.numbers:
                    found[self.numbers[word]] = 1.0
                known[word] = found
        return {word: known[word] for word in distinct}

    def _similar_spellings(self, own_sound: str, similarity: np.ndarray) -> dict[int, float]:
        """A near miss is weakened if a closer spelling exists, so that hypotension does not match hypertension."""
        found: dict[int, float] = {}
        for column in np.flatnonzero(similarity).tolist():
            other = self._sounds[column]
            strength = 0.95 if other == own_sound else 0.85 * min(1, (float(similarity[column]) - 0.66) / 0.3)
            if other[:2] != own_sound[:2]:
                strength *= 0.6
            found |= dict.fromkeys(self._by_sound[other], strength)
        kept: dict[int, float] = {}
        for in_titles in (False, True):
            competing = sorted(
                (-value, number) for number, value in found.items() if self.in_titles[number] == in_titles
            )
            kept |= {number: -value * (value / competing[0][0]) ** 0.5 for value, number in competing[:_MOST_SPELLINGS]}
        return kept


def _with_translations(word: str, related: Mapping[int, float], translations: Relations) -> list[tuple[int, float]]:
    misses: dict[int, float] = {}
    for unit in units_of(word):
        for number, probability in translations.get(unit, ()):
            misses[number] = misses.get(number, 1) * (1 - probability)
    found = dict(related)
    for number, miss in misses.items():
        found[number] = max(found.get(number, 0), 0.95 * (1 - miss) ** 0.5)
    best = sorted(found.items(), key=lambda pair: (-pair[1], pair[0]))[:_MOST_VARIANTS]
    return [pair for pair in best if pair[1] >= MIN_STRENGTH]
