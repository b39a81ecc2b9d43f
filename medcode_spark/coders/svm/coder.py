"""The flat and the hierarchical SVM as a coder, and their files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from medcode_spark.coders.svm.classifier import Svm, tf_idf, word_counts
from medcode_spark.coders.words import SavedWords, TokenScored, best_words, encode, load_words, word_files
from medcode_spark.manifest import Manifest, ModelParts
from medcode_spark.records import Code, Encounter
from medcode_spark.text.vocabulary import Vocabulary

_SPARSE_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True, repr=False)
class SvmCoder:
    labels: Sequence[Code]
    vocabulary: Vocabulary
    svm: Svm

    def score(self, encounters: Sequence[Encounter]) -> TokenScored:
        """A passage is the first use of a word that raised the margins on the code's path."""
        tokens, svm = encode(self.vocabulary, encounters), self.svm
        features = tf_idf(word_counts([document.ids for document in tokens], len(self.vocabulary)), svm.idf)

        def peaks(row: int, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own = features[[row]]
            words, first = np.unique(tokens[row].ids, return_index=True)
            weights = svm.weights[own.indices]
            shares = sum(weights[:, nodes].toarray() for nodes in svm.paths[labels].T)
            return best_words(np.transpose(shares) * own.data, first[np.searchsorted(words, own.indices)])

        return TokenScored(svm.scores(svm.margins(features)), encounters, tokens, peaks)


def pack(vocabulary: Vocabulary, svm: Svm) -> ModelParts:
    sparse = {part: getattr(svm.weights, part) for part in _SPARSE_PARTS}
    arrays = {"idf": svm.idf, "bias": svm.bias, "paths": svm.paths, **sparse}
    return SavedWords(tokenizer=vocabulary.tokenizer), word_files(vocabulary, arrays)


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> SvmCoder:
    vocabulary, arrays = load_words(manifest, files)
    weights = csr_array(tuple(arrays.pop(part) for part in _SPARSE_PARTS), (len(vocabulary), len(arrays["bias"])))
    return SvmCoder(manifest.labels, vocabulary, Svm(weights=weights, **arrays))
