"""A linear tagger: how likely each word is to lie in a mention, to begin one and to end one."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from medcode_spark.text.passages import Gap, Passage
from medcode_spark.text.word_forms import Forms, forms_of

INSIDE, BEGINS, ENDS = HEADS = range(3)
_UNKNOWN, _OUTSIDE, _FIRST_GAP = 0, 1, 2
_FIRST_FORM = _FIRST_GAP + len(Gap)
_NEIGHBOUR = ("stem", "suffix4", "fine_cluster", "coarse_cluster")
# Each slot has weights of its own: the offsets that share them, and the forms that it reads there.
_SLOTS = (
    ((0,), Forms._fields[1:]),
    ((-1,), _NEIGHBOUR),
    ((1,), _NEIGHBOUR),
    ((-2,), ("stem", "coarse_cluster")),
    ((2,), ("stem", "coarse_cluster")),
    ((-3, -4, -5, -6), ("stem",)),
    ((3, 4), ("stem",)),
)


class WordFeatures:
    def __init__(self, forms: Sequence[str], clusters: Mapping[str, list[int]]) -> None:
        self.forms, self.clusters = forms, clusters
        self._numbers = {form: number for number, form in enumerate(forms, _FIRST_FORM)}
        self._slot_size = _FIRST_FORM + len(forms)
        self.size = len(_SLOTS) * self._slot_size

    def of(self, passage: Passage) -> np.ndarray:
        """(words, features) numbers below `size`."""
        pairs = list(zip(passage.words, passage.written, strict=True))
        known = {
            pair: [self._numbers.get(form, _UNKNOWN) for form in forms_of(*pair, self.clusters)] for pair in set(pairs)
        }
        own, positions = np.array([known[pair] for pair in pairs]), np.arange(len(passage))
        gaps = _FIRST_GAP + np.append(passage.gaps, Gap.SENTENCE)[:, None].astype(int)
        columns = [gaps[:-1], gaps[1:] + self._slot_size]
        for slot, (offsets, names) in enumerate(_SLOTS):
            for offset in offsets:
                there = np.clip(positions + offset, 0, len(passage) - 1)
                within = (there == positions + offset) & (passage.sentence_of[there] == passage.sentence_of)
                seen = own[there][:, [Forms._fields.index(name) for name in names]]
                columns.append(np.where(within[:, None], seen, _OUTSIDE) + slot * self._slot_size)
        return np.hstack(columns).astype(np.int32)


def tag(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(words, systems, heads) probabilities, from (size + 1, systems, heads) weights whose last row is the bias."""
    return expit(weights[features].sum(1) + weights[-1])
