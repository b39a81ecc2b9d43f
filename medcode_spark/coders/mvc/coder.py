"""MVC-LDA, MVC-RLDA and CAML as a coder, and their files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from medcode_spark.coders.logistic import sigmoid
from medcode_spark.coders.mvc.fast import FastMvc
from medcode_spark.coders.mvc.settings import MvcSettings, SavedMvc
from medcode_spark.coders.mvc.shared_arrays import shared_array
from medcode_spark.coders.words import TokenScored, encode, load_words, word_files
from medcode_spark.manifest import Manifest, ModelParts
from medcode_spark.records import Code, Encounter
from medcode_spark.text.vocabulary import Vocabulary


@dataclass(frozen=True, repr=False)
class MvcCoder:
    labels: Sequence[Code]
    vocabulary: Vocabulary
    network: FastMvc

    def score(self, encounters: Sequence[Encounter]) -> TokenScored:
        """A passage is all that the widest kernel saw around a token that raised the score."""
        tokens = encode(self.vocabulary, encounters)
        logits, scored = self.network.logits([document.ids for document in tokens])

        def peaks(row: int, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.network.peaks(scored[row], labels)

        return TokenScored(sigmoid(logits), encounters, tokens, peaks, self.network.widest)


def pack(settings: MvcSettings, vocabulary: Vocabulary, weights: Mapping[str, np.ndarray], longest: int) -> ModelParts:
    needed = {name: array for name, array in weights.items() if "description" not in name}
    if (bias := needed.pop("filter_bias", None)) is not None:
        # One more dimension that is 1 for every word, read by each view's centre tap, adds the bias at no cost.
        needed["embedding"] = np.pad(needed["embedding"], ((0, 0), (0, 1)), constant_values=1)
        for view, size in enumerate(settings.kernel_sizes):
            kernel = needed[f"views.{view}.weight"] = np.pad(needed[f"views.{view}.weight"], ((0, 0), (0, 1), (0, 0)))
            kernel[:, -1, size // 2] = bias
    return SavedMvc(tokenizer=vocabulary.tokenizer, network=settings, longest=longest), word_files(vocabulary, needed)


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> MvcCoder:
    vocabulary, weights = load_words(manifest, files)
    saved = manifest.settings.read_as(SavedMvc)
    parts = saved.network, weights, saved.longest
    if device:
        from medcode_spark.coders.mvc.device import DeviceMvc  # torch costs a worker seconds and 300 MB

        return MvcCoder(manifest.labels, vocabulary, DeviceMvc(*parts, device))
    network = FastMvc(*parts)
    if bulk:
        network.precompute(partial(shared_array, manifest.digest))
    return MvcCoder(manifest.labels, vocabulary, network)
