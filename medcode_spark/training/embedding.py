"""A vocabulary with its word vectors, as a stored artefact."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy

from medcode_spark.storage import Location
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.text.vocabulary import Vocabulary

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False)
class Embedding:
    vocabulary: Vocabulary
    vectors: np.ndarray

    def with_words_of(self, texts: Iterable[str], seed: int) -> "Embedding":
        """Gives the words that it lacks a random vector each. The texts must be public, as titles are."""
        tokenizer, words = self.vocabulary.tokenizer, self.vocabulary.words
        new = sorted(set(tokenizer.words("\n".join(texts))) - set(words))
        vectors = np.random.default_rng(seed).standard_normal((len(new), self.vectors.shape[1]), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return Embedding(Vocabulary([*words, *new], tokenizer), np.vstack([self.vectors, vectors]))

    def write(self, folder: Location, provenance: dict[str, Any]) -> None:
        (folder / "vectors.safetensors").write_bytes(safetensors.numpy.save({"vectors": self.vectors}))
        (folder / "vocabulary.json").write_bytes(json.dumps(self.vocabulary.words).encode())
        tokenizer = self.vocabulary.tokenizer.model_dump()
        (folder / "embedding.json").write_json({"format_version": FORMAT_VERSION, "tokenizer": tokenizer, **provenance})

    @classmethod
    def read(cls, folder: Location) -> "Embedding | None":
        if not (folder / "embedding.json").exists():
            return None
        tokenizer = Tokenizer(**(folder / "embedding.json").read_json()["tokenizer"])
        vectors = safetensors.numpy.load((folder / "vectors.safetensors").read_bytes())["vectors"]
        return cls(Vocabulary((folder / "vocabulary.json").read_json(), tokenizer), vectors)
