"""MVC-LDA and MVC-RLDA as a coder, and their files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import safetensors.numpy

from medcode_spark.coders.manifest import Manifest
from medcode_spark.coders.shared_arrays import shared_array
from medcode_spark.models.mvc_fast import FastMvc, Reading, sigmoid
from medcode_spark.models.mvc_settings import MvcSettings
from medcode_spark.records import Code, Encounter, Evidence
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.text.vocabulary import Tokens, Vocabulary

_WEIGHTS, _WORDS = "weights.safetensors", "vocabulary.json"
_WEAKEST_EVIDENCE = 0.25  # of the strongest passage for the same code


@dataclass(frozen=True, repr=False)
class MvcCoder:
    labels: Sequence[Code]
    vocabulary: Vocabulary
    network: FastMvc

    def score(self, encounters: Sequence[Encounter]) -> "MvcScored":
        tokens = [self.vocabulary.encode([note.text for note in encounter.notes]) for encounter in encounters]
        logits, readings = self.network.logits([document.ids for document in tokens])
        return MvcScored(sigmoid(logits), self.network, encounters, tokens, readings)


@dataclass(frozen=True, repr=False)
class MvcScored:
    scores: np.ndarray
    network: FastMvc
    encounters: Sequence[Encounter]
    tokens: list[Tokens]
    readings: list[Reading]

    def evidence(self, row: int, labels: np.ndarray, most: np.ndarray) -> list[tuple[Evidence, ...]]:
        """A passage is all that the widest kernel saw around a token that raised the score."""
        heights, positions = self.network.peaks(self.readings[row], labels)
        kept = (heights > _WEAKEST_EVIDENCE * heights[:, :1]) & (np.arange(heights.shape[1]) < most[:, None])
        widest, notes = self.network.widest, self.encounters[row].notes
        places = self.tokens[row].locate(positions[kept], before=widest // 2, after=(widest - 1) // 2)
        passages = tuple(
            Evidence(notes[note].note_id, ((start, end),))
            for note, start, end in zip(*(column.tolist() for column in places), strict=True)
        )
        ends = kept.sum(1).cumsum().tolist()
        return [passages[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def pack(
    settings: MvcSettings, vocabulary: Vocabulary, weights: Mapping[str, np.ndarray], longest: int
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest's `settings` and the model's files."""
    needed = {name: np.ascontiguousarray(array) for name, array in weights.items() if "description" not in name}
    described = {
        "network": settings.model_dump(mode="json"),
        "tokenizer": vocabulary.tokenizer.model_dump(mode="json"),
        "longest": longest,
    }
    return described, {_WEIGHTS: safetensors.numpy.save(needed), _WORDS: json.dumps(vocabulary.words).encode()}


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> MvcCoder:
    settings = manifest.settings
    vocabulary = Vocabulary(json.loads(files[_WORDS]), Tokenizer(**settings["tokenizer"]))
    parts = MvcSettings(**settings["network"]), safetensors.numpy.load(files[_WEIGHTS]), settings["longest"]
    if device:
        from medcode_spark.models.mvc_device import DeviceMvc  # torch costs a worker seconds and 300 MB

        return MvcCoder(manifest.labels, vocabulary, DeviceMvc(*parts, device))
    network = FastMvc(*parts)
    if bulk:
        network.precompute(partial(shared_array, manifest.digest))
    return MvcCoder(manifest.labels, vocabulary, network)
