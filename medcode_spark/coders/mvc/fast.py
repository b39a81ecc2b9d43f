"""MVC-LDA with frozen weights, in numpy. Exact rewrites of the equations in `network.py`:

- Equation 1 is a sum of constant rows, one for each word and kernel tap.
- Equations 2 and 4 are U'(C'C)V. C'C adds up over chunks and is symmetric, so one matrix product
  of its upper triangle scores a whole batch.
- Token n adds exactly (c_n.V)(c_n.U) to a logit, which is the evidence.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from medcode_spark.coders.logistic import sigmoid
from medcode_spark.coders.mvc import panels
from medcode_spark.coders.mvc.kernels import strongest_views, track_peaks
from medcode_spark.coders.mvc.settings import MvcSettings

ArrayCache = Callable[[str, tuple[int, ...], Iterable[np.ndarray]], np.ndarray]
"""Gives the array of a name and shape, drawing on its blocks of rows only if it does not have it yet."""

_CHUNK = 2048
_SOFTMAX_CHUNK = 256
KEPT_TOKENS = 32_768  # a longer document's features are computed again for evidence, not held
_BLOCK_ROWS = 1024
_PEAKS = 3


@dataclass(frozen=True, repr=False)
class ScoredDocument:
    """What evidence needs from the scoring of one document."""

    ids: np.ndarray
    features: list[np.ndarray] | None
    log_normalisers: np.ndarray | None = None


class FastMvc:
    def __init__(self, settings: MvcSettings, weights: Mapping[str, np.ndarray], longest: int) -> None:
        self._settings, self._weights, self._longest = settings, weights, longest
        self._sizes = np.array(settings.kernel_sizes)
        self.widest = max(settings.kernel_sizes)
        self._V, self._U = weights["attention"], weights["output"]
        views = [weights[f"views.{view}.weight"] for view in range(len(self._sizes))]  # (F, E, taps)
        self._taps = np.hstack([view[:, :, ::-1].transpose(1, 2, 0).reshape(view.shape[1], -1) for view in views])
        self._triangle = np.triu_indices(settings.filters)
        self._table: np.ndarray | None = None
        self._head: np.ndarray | None = None

    def precompute(self, cache: ArrayCache) -> None:
        """Seconds and, at the paper's size, 820 MB of shared memory, which pays off after a few dozen documents."""
        embedding = self._weights["embedding"]
        rows = (embedding[at : at + _BLOCK_ROWS] @ self._taps for at in range(0, len(embedding), _BLOCK_ROWS))
        self._table = cache("table", (len(embedding), self._taps.shape[1]), rows)
        if self._settings.attention == "linear":
            shape = (-(-len(self._V) // panels.WIDTH), len(self._triangle[0]), panels.WIDTH)
            self._head = cache("head", shape, map(panels.pack, self._head_rows()))

    def logits(self, documents: Sequence[np.ndarray]) -> tuple[np.ndarray, list[ScoredDocument]]:
        """(documents, labels) logits for arrays of token ids."""
        lengths = np.array([len(ids) for ids in documents], np.float32)[:, None] / self._longest
        if self._settings.attention == "softmax":
            logits, scored = self._attend(documents)
        else:
            logits, scored = self._pool(documents)
            logits /= np.maximum(lengths, 1)
        if self._settings.length_term:
            shift = np.minimum(lengths, 1) * self._weights["length_weight"] + self._weights["length_bias"]
            logits += sigmoid(shift)
        return logits + self._weights["bias"], scored

    def peaks(self, document: ScoredDocument, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each label, what its best few tokens add to its logit, and their positions. Zero means none."""
        heights, positions = (np.zeros((len(labels), _PEAKS), np.float32), np.zeros((len(labels), _PEAKS), np.int64))
        both, start = panels.pack(np.vstack([self._V[labels], self._U[labels]])), 0
        normalisers = np.zeros(0, np.float32) if document.log_normalisers is None else document.log_normalisers[labels]
        for C in document.features or self._features(document.ids):
            track_peaks(C, both, normalisers, start, self.widest, heights, positions)
            start += len(C)
        return heights, positions

    def _features(self, ids: np.ndarray) -> Iterator[np.ndarray]:
        """Equation 1, in chunks of (tokens, F)."""
        padded = np.zeros(len(ids) + self.widest - 1, np.int32)
        padded[self.widest // 2 :][: len(ids)] = ids
        for start in range(0, len(ids), _CHUNK):
            table, rows = self._table, padded[start : start + _CHUNK + self.widest - 1]
            if table is None:
                words, inverse = np.unique(rows, return_inverse=True)
                table, rows = self._weights["embedding"][words] @ self._taps, inverse.astype(np.int32)
                table.flags.writeable = False  # as the shared table is, so that one compiled kernel serves both
            C = np.empty((len(rows) - self.widest + 1, self._settings.filters), np.float32)
            strongest_views(table, rows, self._sizes, C)
            yield C

    def _pool(self, documents: Sequence[np.ndarray]) -> tuple[np.ndarray, list[ScoredDocument]]:
        filters, (row, column) = self._settings.filters, self._triangle
        grams, scored = np.zeros((len(documents), filters, filters), np.float32), []
        for gram, ids in zip(grams, documents, strict=True):
            kept = list(self._features(ids)) if len(ids) <= KEPT_TOKENS else None
            for C in kept or self._features(ids):
                gram += C.T @ C
            scored.append(ScoredDocument(ids, kept))
        if self._head is not None:
            triangles = np.take(grams.reshape(len(grams), filters**2), row * filters + column, axis=1)
            products = np.empty((len(grams), len(self._head) * panels.WIDTH), np.float32)
            panels.multiply(triangles, self._head, products)
            return products[:, : len(self._V)], scored
        logits = [np.einsum("lf,lf->l", self._V @ gram, self._U) for gram in grams]
        return np.array(logits, np.float32).reshape(len(documents), len(self._V)), scored

    def _head_rows(self) -> Iterator[np.ndarray]:
        row, column = self._triangle
        counted_twice = np.where(row == column, 0.5, 1).astype(np.float32)
        for at in range(0, len(self._V), _BLOCK_ROWS):
            V, U = self._V[at : at + _BLOCK_ROWS], self._U[at : at + _BLOCK_ROWS]
            yield (U[:, row] * V[:, column] + U[:, column] * V[:, row]) * counted_twice

    def _attend(self, documents: Sequence[np.ndarray]) -> tuple[np.ndarray, list[ScoredDocument]]:
        """Softmax with a running maximum, so that memory does not grow with the document."""
        logits, scored = np.zeros((len(documents), len(self._V)), np.float32), []
        for row, ids in zip(logits, documents, strict=True):
            top, total = np.full(len(row), -np.inf, np.float32), np.zeros_like(row)
            for chunk in self._features(ids):
                for C in np.split(chunk, range(_SOFTMAX_CHUNK, len(chunk), _SOFTMAX_CHUNK)):
                    weights = C @ self._V.T
                    earlier, top = top, np.maximum(top, weights.max(0))
                    np.exp(weights - top, out=weights)
                    decay = np.exp(earlier - top)
                    total = total * decay + weights.sum(0)
                    row[:] = row * decay + np.einsum("nl,nl->l", weights, C @ self._U.T)
            total = np.maximum(total, 1)  # only an empty document has less
            row /= total
            scored.append(ScoredDocument(ids, None, top + np.log(total)))
        return logits, scored
