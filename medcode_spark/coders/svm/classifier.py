"""Linear SVMs on tf-idf, flat or along a tree. Shapes: D documents, W words, N nodes, L labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from medcode_spark.coders.logistic import sigmoid
from medcode_spark.text.vocabulary import FIRST_WORD

# A margin of 0 scores one half, and the usual negative's margin of -1 falls below the floor that coding stores.
_STEEPNESS = 6


@dataclass(frozen=True, repr=False)
class Svm:
    idf: np.ndarray
    weights: csr_array
    """(W, N)."""
    bias: np.ndarray
    paths: np.ndarray
    """(L, depth): the nodes that must all say yes to a label. A short path repeats its last."""

    def margins(self, features: csr_array) -> np.ndarray:
        """(D, N)."""
        return (features @ self.weights).toarray() + self.bias

    def scores(self, margins: np.ndarray) -> np.ndarray:
        """(D, L). A label is as likely as its least sure node, so it passes one half only if they all do."""
        return sigmoid(_STEEPNESS * margins[:, self.paths].min(2))


def word_counts(documents: Sequence[np.ndarray], words: int) -> csr_array:
    """(D, W) from token ids."""
    rows = [np.unique(ids[ids >= FIRST_WORD], return_counts=True) for ids in documents]
    ids, counts = (np.concatenate([np.zeros(0, int), *(row[part] for row in rows)]) for part in (0, 1))
    starts = np.cumsum([0, *(len(row[0]) for row in rows)], dtype=np.int32)
    return csr_array((counts.astype(np.float32), ids.astype(np.int32), starts), (len(rows), words))


def tf_idf(counts: csr_array, idf: np.ndarray) -> csr_array:
    """With logarithmic counts, and rows of unit length."""
    features = csr_array(((1 + np.log(counts.data)) * idf[counts.indices], counts.indices, counts.indptr), counts.shape)
    features.data /= np.repeat(np.sqrt(features.power(2).sum(1)), np.diff(counts.indptr))
    return features
