"""Falls back on a category where a model spreads its belief over several of that category's codes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from medcode_spark.codes.systems import category_of
from medcode_spark.records import Code

_SURE = 0.5


class Parents:
    def __init__(self, labels: Sequence[Code], threshold: float) -> None:
        self._labels, self._threshold = labels, np.float32(threshold)
        self._numbers = {label: number for number, label in enumerate(labels)}

    def insert(self, labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each entry of the longer ranking: the place whose score and evidence it has, its label, and whether
        it is a parent.

        A parent follows its best code and shares that code's score, so it is never assigned.
        """
        families: dict[int, list[int]] = defaultdict(list)
        for place, label in enumerate(labels.tolist()):
            if (parent := self._numbers.get(category_of(self._labels[label]))) is not None:
                families[parent].append(place)
        entries = [(place, False, label) for place, label in enumerate(labels.tolist())]
        for parent, places in families.items():
            if scores[places[0]] < self._threshold and scores[places].sum() >= max(_SURE, self._threshold):
                entries = [entry for entry in entries if entry[2] != parent]
                entries.append((places[0], True, parent))
        chosen, is_parent, shown = np.array(sorted(entries), int).reshape(-1, 3).T
        return chosen, shown, is_parent.astype(bool)
