"""PLM-ICD as a coder, and its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from medcode_spark.coders.logistic import sigmoid
from medcode_spark.coders.plm_icd.network import PlmIcd
from medcode_spark.coders.plm_icd.settings import SavedPlmIcd
from medcode_spark.coders.plm_icd.tokens import SubwordEncoder
from medcode_spark.coders.words import TokenScored, encode
from medcode_spark.manifest import Manifest, ModelParts
from medcode_spark.records import Code, Encounter
from medcode_spark.text.tokenizer import Tokenizer as WordTokenizer
from medcode_spark.text.vocabulary import Vocabulary
from medcode_spark.training.encoders import build_encoder, load_weights, save_weights

_TOKENIZER, _WEIGHTS = "tokenizer.json", "weights.safetensors"
_EVIDENCE_WORDS, _PASSAGES = 5, 3
_CANDIDATES = 32  # tokens of a block that compete to be a code's evidence


class _Scored(NamedTuple):
    logits: np.ndarray
    heights: np.ndarray
    """(labels, passages): what the best few tokens add to each logit."""
    words: np.ndarray
    """The positions of those tokens' words."""


@dataclass(frozen=True, repr=False)
class PlmIcdCoder:
    labels: Sequence[Code]
    subwords: SubwordEncoder
    network: PlmIcd

    def score(self, encounters: Sequence[Encounter]) -> TokenScored:
        """A passage is a few words around a token that raised the score."""
        words = encode(Vocabulary((), WordTokenizer()), encounters)
        rows = [self._score(encounter, own.ends) for encounter, own in zip(encounters, words, strict=True)]
        logits = np.array([row.logits for row in rows], np.float32).reshape(-1, len(self.labels))

        def peaks(row: int, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return rows[row].heights[labels], rows[row].words[labels]

        return TokenScored(sigmoid(logits), encounters, words, peaks, _EVIDENCE_WORDS)

    @torch.inference_mode()
    def _score(self, encounter: Encounter, word_ends: np.ndarray) -> _Scored:
        """An encounter is read alone, so that its scores do not depend on the rest of the batch."""
        ids, offsets = self.subwords.with_offsets([note.text for note in encounter.notes])
        word_of = word_ends.searchsorted(offsets, "right").clip(max=len(word_ends) - 1)
        bias, start = self.network.output.bias, 0
        logits, heights, words = torch.zeros_like(bias), np.zeros((len(bias), 0)), np.zeros((len(bias), 0), int)
        for decay, shares in self.network.attend(torch.from_numpy(ids).long().to(bias.device)):
            logits = logits * decay + shares.sum(0)
            if len(word_ends):
                best, tokens = (part.T.cpu().numpy() for part in shares.topk(min(_CANDIDATES, len(shares)), 0))
                earlier = heights * decay.cpu().numpy()[:, None]
                heights, words = _best_apart(np.hstack([earlier, best]), np.hstack([words, word_of[start + tokens]]))
            start += len(shares)
        return _Scored((logits + bias).cpu().numpy(), heights, words)


def _best_apart(shares: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The highest few of each row, best first, whose passages do not overlap. Zero means none."""
    rows, heights, chosen = np.arange(len(shares)), [], []
    for _ in range(_PASSAGES):
        best = shares.argmax(1)
        heights.append(shares[rows, best].clip(0))
        chosen.append(words[rows, best])
        shares = np.where(abs(words - chosen[-1][:, None]) < _EVIDENCE_WORDS, 0, shares)
    return np.stack(heights, 1), np.stack(chosen, 1)


def pack(settings: SavedPlmIcd, subwords: SubwordEncoder, weights: Mapping[str, Tensor]) -> ModelParts:
    return settings, {_TOKENIZER: subwords.tokenizer.to_str().encode(), _WEIGHTS: save_weights(weights)}


def load_network(settings: SavedPlmIcd, labels: int, weights: bytes) -> PlmIcd:
    network = PlmIcd(build_encoder(settings.encoder), settings, labels)
    load_weights(network, weights)
    return network


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> PlmIcdCoder:
    network = load_network(manifest.settings.read_as(SavedPlmIcd), len(manifest.labels), files[_WEIGHTS])
    subwords = SubwordEncoder(Tokenizer.from_str(files[_TOKENIZER].decode()))
    return PlmIcdCoder(manifest.labels, subwords, network.eval().to(device or "cpu"))
