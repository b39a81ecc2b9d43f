"""What the coders that read token ids share: a vocabulary among their files, and evidence made of tokens."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from medcode_spark.manifest import Manifest, SavedSettings
from medcode_spark.records import Encounter, Evidence
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.text.vocabulary import Tokens, Vocabulary

_PEAKS = 3
_WEIGHTS, _WORDS = "weights.safetensors", "vocabulary.json"
_WEAKEST_EVIDENCE = 0.25  # of the strongest passage for the same code


class SavedWords(SavedSettings):
    tokenizer: Tokenizer


@dataclass(frozen=True, repr=False)
class TokenScored:
    scores: np.ndarray
    encounters: Sequence[Encounter]
    tokens: Sequence[Tokens]
    peaks: Callable[[int, np.ndarray], tuple[np.ndarray, np.ndarray]]
    """For one row's labels: what their best few tokens add to their scores, and where those are. Zero means none."""
    width: int = 1
    """How many tokens a passage has, around a peak."""

    def evidence(self, row: int, labels: np.ndarray, most: np.ndarray) -> list[tuple[Evidence, ...]]:
        heights, positions = self.peaks(row, labels)
        kept = (heights > _WEAKEST_EVIDENCE * heights[:, :1]) & (np.arange(heights.shape[1]) < most[:, None])
        notes = self.encounters[row].notes
        places = self.tokens[row].locate(positions[kept], before=self.width // 2, after=(self.width - 1) // 2)
        passages = tuple(
            Evidence(notes[note].note_id, ((start, end),))
            for note, start, end in zip(*(column.tolist() for column in places), strict=True)
        )
        ends = kept.sum(1).cumsum().tolist()
        return [passages[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def encode(vocabulary: Vocabulary, encounters: Sequence[Encounter]) -> list[Tokens]:
    return [vocabulary.encode([note.text for note in encounter.notes]) for encounter in encounters]


def best_words(shares: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`TokenScored.peaks`, from the (labels, words) that each word adds, and a position of each word."""
    best = np.argsort(-shares, axis=1, kind="stable")[:, :_PEAKS]
    return np.take_along_axis(shares, best, 1).clip(0), positions[best]


def word_files(vocabulary: Vocabulary, weights: Mapping[str, np.ndarray]) -> dict[str, bytes]:
    arrays = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    return {_WEIGHTS: safetensors.numpy.save(arrays), _WORDS: json.dumps(vocabulary.words).encode()}


def load_words(manifest: Manifest, files: Mapping[str, bytes]) -> tuple[Vocabulary, dict[str, np.ndarray]]:
    vocabulary = Vocabulary(json.loads(files[_WORDS]), manifest.settings.read_as(SavedWords).tokenizer)
    return vocabulary, safetensors.numpy.load(files[_WEIGHTS])
