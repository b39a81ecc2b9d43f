"""Token classification as a coder, with one network for each code system, and its files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from tokenizers import Tokenizer

from medcode_spark.coders.bert.network import TokenClassifier
from medcode_spark.coders.bert.pieces import NO_WORD, Packer
from medcode_spark.coders.bert.settings import SavedBert
from medcode_spark.coders.findings import SparseScored, best_mentions
from medcode_spark.manifest import Manifest, ModelParts
from medcode_spark.records import Code, Encounter, Evidence
from medcode_spark.text.passages import Passage, passages_of
from medcode_spark.training.encoders import build_encoder, load_weights, save_weights, saved_config

_TOKENIZER = "tokenizer.json"
_LOWEST_SCORE = 0.002
_WEAKEST_WORD = 0.3  # of the strongest word for the same code in the sentence


@dataclass(frozen=True, repr=False)
class BertCoder:
    labels: Sequence[Code]
    packer: Packer
    networks: Sequence[tuple[np.ndarray, TokenClassifier]]
    """Each with the labels that its classes stand for."""

    def score(self, encounters: Sequence[Encounter]) -> SparseScored:
        return SparseScored.of([best_mentions(self._mentions(one)) for one in encounters], len(self.labels))

    def _mentions(self, encounter: Encounter) -> Iterator[tuple[int, float, Evidence]]:
        """The words of one sentence that point to one code are one mention, so it can have gaps."""
        for passage in passages_of(encounter):
            for labels, probabilities in self._word_probabilities(passage):
                for sentence in passage.sentences:
                    rows = probabilities[sentence.start : sentence.stop]
                    peaks = rows.max(0)
                    for column in np.flatnonzero(peaks >= _LOWEST_SCORE):
                        words = sentence.start + np.flatnonzero(rows[:, column] >= _WEAKEST_WORD * peaks[column])
                        yield int(labels[column]), float(peaks[column]), passage.evidence(words.tolist())

    @torch.inference_mode()
    def _word_probabilities(self, passage: Passage) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(words, codes), each the mean over the word's pieces. A window runs alone, so padding plays no part."""
        windows = self.packer.windows(passage)
        for labels, network in self.networks:
            sums, pieces = np.zeros((len(passage), len(labels)), np.float32), np.zeros((len(passage), 1), np.float32)
            for window in windows:
                in_word = window.words != NO_WORD
                probabilities = network([window.ids])[0].softmax(-1)[:, 1:].cpu().numpy()
                np.add.at(sums, window.words[in_word], probabilities[in_word])
                np.add.at(pieces, window.words[in_word], 1)
            yield labels, sums / np.maximum(pieces, 1)


def pack(packer: Packer, window: int, networks: Sequence[TokenClassifier]) -> ModelParts:
    """`networks` are in the order of its systems."""
    files = {_TOKENIZER: packer.tokenizer.to_str().encode()}
    for number, network in enumerate(networks):
        files[f"network-{number}.safetensors"] = save_weights(dict(network.named_parameters()), torch.float16)
    return SavedBert(encoder=saved_config(networks[0].encoder), window=window), files


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> BertCoder:
    saved, networks = manifest.settings.read_as(SavedBert), []
    for number, system in enumerate(manifest.systems):
        labels = np.flatnonzero([label.system == system for label in manifest.labels])
        network = TokenClassifier(build_encoder(saved.encoder), len(labels))
        load_weights(network, files[f"network-{number}.safetensors"])
        networks.append((labels, network.eval().to(device or "cpu")))
    packer = Packer(Tokenizer.from_str(files[_TOKENIZER].decode()), saved.window)
    return BertCoder(manifest.labels, packer, networks)
