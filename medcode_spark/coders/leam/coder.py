"""LEAM as a coder, in numpy, and its files. `network.py` has the equations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from medcode_spark.coders.leam.settings import LeamSettings, SavedLeam
from medcode_spark.coders.logistic import sigmoid
from medcode_spark.coders.words import TokenScored, best_words, encode, load_words, word_files
from medcode_spark.manifest import Manifest, ModelParts
from medcode_spark.records import Code, Encounter
from medcode_spark.text.vocabulary import Vocabulary

_CHUNK = 1024


@dataclass(frozen=True, repr=False)
class LeamCoder:
    labels: Sequence[Code]
    vocabulary: Vocabulary
    weights: Mapping[str, np.ndarray]

    def score(self, encounters: Sequence[Encounter]) -> TokenScored:
        """A passage is a word that raised the score, where it got the most attention."""
        tokens = encode(self.vocabulary, encounters)
        documents = [self._read(document.ids) for document in tokens]
        output = self.weights["output"]
        logits = np.array([output @ pooled.sum(0) for pooled, _ in documents], np.float32).reshape(-1, len(output))

        def peaks(row: int, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            pooled, positions = documents[row]
            return best_words(output[labels] @ pooled.T, positions)

        return TokenScored(sigmoid(logits + self.weights["bias"]), encounters, tokens, peaks)

    def _read(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each distinct word's share of the document's vector, and the position where it counts most."""
        embedding, window = self.weights["embedding"], self.weights["window"]
        labels, padded = _unit(self.weights["label_vectors"]), np.pad(ids, len(window) // 2)
        strength = np.zeros(len(ids), np.float32)
        for start in range(0, len(ids), _CHUNK):
            words = _unit(embedding[padded[start : start + _CHUNK + len(window) - 1]])
            phrases = sliding_window_view(words, len(window), axis=0) @ window
            strength[start : start + _CHUNK] = (phrases @ labels.T + self.weights["label_bias"]).max(1).clip(0)
        attention, order = np.exp(strength - strength.max(initial=0)), np.argsort(-strength, kind="stable")
        words, first, inverse = np.unique(ids[order], return_index=True, return_inverse=True)
        shares = np.bincount(inverse, attention[order]) / max(attention.sum(), 1)
        return embedding[words] * shares[:, None].astype(np.float32), order[first]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def pack(settings: LeamSettings, vocabulary: Vocabulary, weights: Mapping[str, np.ndarray]) -> ModelParts:
    return SavedLeam(tokenizer=vocabulary.tokenizer, network=settings), word_files(vocabulary, weights)


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> LeamCoder:
    return LeamCoder(manifest.labels, *load_words(manifest, files))
