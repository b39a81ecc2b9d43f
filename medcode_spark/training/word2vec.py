"""CBOW word2vec over token shards, which are streamed and never held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from gensim.models import Word2Vec
from gensim.models.word2vec import MAX_WORDS_IN_BATCH

from medcode_spark.storage import Location
from medcode_spark.text.vocabulary import UNKNOWN
from medcode_spark.training.settings import Word2VecSettings
from medcode_spark.training.shards import read_row_groups


@dataclass(frozen=True)
class _Sentences:
    files: Sequence[Location]
    names: np.ndarray

    def ids(self) -> Iterator[np.ndarray]:
        """gensim silently drops what lies past its batch size, so long encounters come in pieces."""
        for group in read_row_groups(self.files):
            for example in group:
                yield from np.split(example.tokens, range(MAX_WORDS_IN_BATCH, len(example.tokens), MAX_WORDS_IN_BATCH))

    def __iter__(self) -> Iterator[list[str]]:
        return (self.names[ids].tolist() for ids in self.ids())


def train_word2vec(files: Sequence[Location], words: int, settings: Word2VecSettings) -> np.ndarray:
    """(words, dimensions) vectors by token id, centred and of unit length. Padding's is zero."""
    sentences = _Sentences(files, np.array([str(index) for index in range(words)], object))
    counts = np.zeros(words, np.int64)
    for ids in sentences.ids():
        np.add.at(counts, ids, 1)
    model = Word2Vec(
        vector_size=settings.dimensions, window=settings.window, min_count=1, workers=settings.word2vec_threads
    )
    names = sentences.names[UNKNOWN:].tolist()
    model.build_vocab_from_freq(dict(zip(names, np.maximum(counts[UNKNOWN:], 1).tolist(), strict=True)))
    model.train(sentences, total_words=int(counts.sum()), epochs=settings.word2vec_epochs)
    # Raw CBOW vectors are long and share one direction, which saturates the tanh that reads them.
    vectors = model.wv[names] - model.wv[names].mean(0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    return np.vstack([np.zeros((UNKNOWN, settings.dimensions), np.float32), vectors])
