"""Fits the SVMs of a tree of labels. Each needs only the stored problem, so any worker can fit any of them."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from scipy.sparse import csr_array, vstack

from medcode_spark.coders.svm.classifier import Svm, tf_idf, word_counts
from medcode_spark.codes.hierarchy import ancestors
from medcode_spark.records import Code
from medcode_spark.storage import Location
from medcode_spark.training.shards import Example

_ALWAYS = 3.0  # the margin of a node whose training documents all have it
_NEGLIGIBLE_WEIGHT = 0.01  # most are smaller, and dropping them makes the model several times smaller


class Node(NamedTuple):
    """A classifier, by the documents that it is trained on and those of them that it should accept."""

    among: np.ndarray | None
    """None for all."""
    positive: np.ndarray


class Classifier(NamedTuple):
    words: np.ndarray
    weights: np.ndarray
    bias: float


@dataclass(frozen=True, repr=False)
class Problem:
    features: csr_array
    idf: np.ndarray
    nodes: list[Node]
    paths: np.ndarray

    @classmethod
    def of(cls, groups: Iterable[list[Example]], words: int, labels: Sequence[Code], *, tree: bool) -> "Problem":
        blocks, holders, documents = [], [list[int]() for _ in labels], 0
        for group in groups:
            blocks.append(word_counts([example.tokens for example in group], words))
            for number, example in enumerate(group, documents):
                for label in example.labels.tolist():
                    holders[label].append(number)
            documents += len(group)
        counts = vstack(blocks, "csr")
        idf = (1 + np.log((1 + documents) / (1 + np.bincount(counts.indices, minlength=words)))).astype(np.float32)
        lineages = [(*(ancestors(code) if tree else ()), repr(code)) for code in labels]
        return cls(tf_idf(counts, idf), idf, *_nodes(lineages, holders, documents))

    def store(self, file: Location) -> None:
        parts = {part: getattr(self.features, part) for part in ("data", "indices", "indptr")}
        for number, node in enumerate(self.nodes):
            parts |= {f"{name}.{number}": rows for name, rows in node._asdict().items() if rows is not None}
        file.write_bytes(safetensors.numpy.save(parts | {"shape": np.array(self.features.shape)}))

    def assemble(self, classifiers: Sequence[Classifier]) -> Svm:
        words, weights, bias = zip(*classifiers, strict=True)
        starts = np.cumsum([0, *map(len, words)])
        by_node = csr_array((np.concatenate(weights), np.concatenate(words), starts), (len(bias), len(self.idf)))
        return Svm(self.idf, by_node.T.tocsr(), np.array(bias, np.float32), self.paths)


def fit_nodes(problem: Location, numbers: Iterable[int], cost: float) -> Iterator[Classifier]:
    stored = safetensors.numpy.load(problem.read_bytes())
    # In liblinear's types, which saves a copy for each node.
    indices = (stored[name].astype(np.int32) for name in ("indices", "indptr"))
    features = csr_array((stored["data"].astype(np.float64), *indices), tuple(stored["shape"]))
    for number in numbers:
        truth = np.isin(np.arange(features.shape[0]), stored[f"positive.{number}"])
        among = stored.get(f"among.{number}")
        yield _fit(features, truth, cost) if among is None else _fit(features[among], truth[among], cost)


def _fit(features: csr_array, truth: np.ndarray, cost: float) -> Classifier:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    if truth.all() or not truth.any():
        return Classifier(np.zeros(0, np.int32), np.zeros(0, np.float32), _ALWAYS if truth.any() else -_ALWAYS)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = LinearSVC(C=cost, dual=True, tol=0.1, random_state=0).fit(features, truth)  # liblinear's tolerance
    kept = np.flatnonzero(abs(fitted.coef_[0]) >= _NEGLIGIBLE_WEIGHT)
    return Classifier(kept.astype(np.int32), fitted.coef_[0, kept].astype(np.float32), float(fitted.intercept_[0]))


def _nodes(
    lineages: Sequence[tuple[str, ...]], holders: Sequence[list[int]], documents: int
) -> tuple[list[Node], np.ndarray]:
    """A node learns among its parent's documents alone. One that has them all decides nothing, and is left out."""
    members: dict[tuple[str, ...], set[int]] = {}
    for lineage, own in zip(lineages, holders, strict=True):
        for depth in range(1, len(lineage) + 1):
            members.setdefault(lineage[:depth], set()).update(own)
    arrays = {key: np.array(sorted(own), np.int32) for key, own in members.items()}
    numbers: dict[tuple[str, ...], int] = {}
    paths = []
    for lineage in lineages:
        steps = [lineage[:depth] for depth in range(1, len(lineage) + 1)]
        deciding = [key for key in steps if len(arrays[key]) < (len(arrays[key[:-1]]) if key[:-1] else documents)]
        paths.append([numbers.setdefault(key, len(numbers)) for key in deciding or steps[-1:]])
    depth = max(map(len, paths))
    padded = np.array([path + path[-1:] * (depth - len(path)) for path in paths], np.int32)
    return [Node(arrays.get(key[:-1]), arrays[key]) for key in numbers], padded
