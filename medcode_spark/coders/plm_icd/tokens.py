"""An encounter's notes as one sequence of an encoder's tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer


@dataclass(frozen=True, repr=False)
class SubwordEncoder:
    tokenizer: Tokenizer
    """It must neither truncate nor pad."""

    def token_ids(self, texts: Sequence[str]) -> np.ndarray:
        return self.with_offsets(texts)[0]

    def with_offsets(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The ids, and where each token starts in the texts joined by line breaks."""
        encoded = self.tokenizer.encode("\n".join(texts), add_special_tokens=False)
        return np.array(encoded.ids, np.int32), np.array([start for start, _ in encoded.offsets], np.int64)

    def special_tokens(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Those that the encoder expects before a text, and after it."""
        sample = self.tokenizer.encode("a")
        inner = np.flatnonzero(np.logical_not(sample.special_tokens_mask))
        return tuple(sample.ids[: inner[0]]), tuple(sample.ids[inner[-1] + 1 :])
