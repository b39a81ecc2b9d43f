"""Token classification as a coder, with one network for each code system, and its files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel

from medcode_spark.coders.findings import SparseScored, best_mentions
from medcode_spark.errors import ModelError
from medcode_spark.manifest import Manifest
from medcode_spark.models.token_classifier import TokenClassifier
from medcode_spark.records import Code, Encounter, Evidence
from medcode_spark.text.passages import Passage, passages_of
from medcode_spark.text.pieces import NO_WORD, Packer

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
            for labels, chances in self._word_chances(passage):
                for sentence in passage.sentences:
                    rows = chances[sentence.start : sentence.stop]
                    peaks = rows.max(0)
                    for column in np.flatnonzero(peaks >= _LOWEST_SCORE):
                        words = sentence.start + np.flatnonzero(rows[:, column] >= _WEAKEST_WORD * peaks[column])
                        yield int(labels[column]), float(peaks[column]), passage.evidence(words.tolist())

    @torch.inference_mode()
    def _word_chances(self, passage: Passage) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(words, codes), each the mean over the word's pieces. A window runs alone, so padding plays no part."""
        windows = self.packer.windows(passage)
        for labels, network in self.networks:
            sums, pieces = np.zeros((len(passage), len(labels)), np.float32), np.zeros((len(passage), 1), np.float32)
            for window in windows:
                in_word = window.words != NO_WORD
                chances = network([window.ids])[0].softmax(-1)[:, 1:].cpu().numpy()
                np.add.at(sums, window.words[in_word], chances[in_word])
                np.add.at(pieces, window.words[in_word], 1)
            yield labels, sums / np.maximum(pieces, 1)


def pack(packer: Packer, window: int, networks: Sequence[TokenClassifier]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest's `settings` and the model's files. `networks` are in the order of its systems."""
    config = {key: value for key, value in networks[0].encoder.config.to_dict().items() if not key.startswith("_")}
    files = {_TOKENIZER: packer.tokenizer.to_str().encode()}
    for number, network in enumerate(networks):
        weights = {name: tensor.cpu().half().contiguous() for name, tensor in network.named_parameters()}
        files[f"network-{number}.safetensors"] = safetensors.torch.save(weights)
    return {"encoder": config | {"id2label": None, "label2id": None}, "window": window}, files


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> BertCoder:
    config, networks = AutoConfig.for_model(**manifest.settings["encoder"]), []
    for number, system in enumerate(manifest.systems):
        labels = np.flatnonzero([label.system == system for label in manifest.labels])
        network = TokenClassifier(AutoModel.from_config(config, dtype=torch.float32), len(labels))
        weights = safetensors.torch.load(files[f"network-{number}.safetensors"])
        network.load_state_dict(weights, strict=False)
        if any(name not in weights and "pooler" not in name for name, _ in network.named_parameters()):
            raise ModelError("This release of transformers names the encoder's weights differently. Train it again.")
        networks.append((labels, network.eval().to(device or "cpu")))
    packer = Packer(Tokenizer.from_str(files[_TOKENIZER].decode()), manifest.settings["window"])
    return BertCoder(manifest.labels, packer, networks)
