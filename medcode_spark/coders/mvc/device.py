"""Fast MVC coding with its heavy steps on a torch device. Only a worker that has a GPU imports this."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from medcode_spark.coders.mvc.fast import KEPT_TOKENS, FastMvc, ScoredDocument
from medcode_spark.coders.mvc.settings import MvcSettings

_CHUNK = 8192
_TRIAL_TOKENS, _TRIALS = 1500, 5


class DeviceMvc(FastMvc):
    def __init__(self, settings: MvcSettings, weights: Mapping[str, np.ndarray], longest: int, device: str) -> None:
        super().__init__(settings, weights, longest)
        self._device = device
        self._tensors = {name: torch.tensor(array, device=device) for name, array in weights.items()}
        self._views = [self._tensors[f"views.{view}.weight"] for view in range(len(settings.kernel_sizes))]
        # For each view, (words, taps, F).
        self._tables = [torch.einsum("we,fet->wtf", self._tensors["embedding"], view) for view in self._views]
        # Which is faster depends on the card's arithmetic against its memory.
        self._respond: Callable[[int, Tensor], Tensor] = min((self._convolve, self._look_up), key=self._seconds)
        if self._respond == self._convolve:
            self._tables = []

    def _convolve(self, view: int, ids: Tensor) -> Tensor:
        """As a matrix product, because cuDNN's convolution rounds its inputs to TF32 by default."""
        kernel = self._views[view]
        windows = self._tensors["embedding"][ids].unfold(0, kernel.shape[2], 1)
        return windows.flatten(1) @ kernel.flatten(1).T

    def _look_up(self, view: int, ids: Tensor) -> Tensor:
        table = self._tables[view]
        taps = table.shape[1]
        rows = ids.unfold(0, taps, 1) * taps + torch.arange(taps, device=self._device)
        return F.embedding_bag(rows, table.flatten(0, 1), mode="sum")

    def _seconds(self, respond: Callable[[int, Tensor], Tensor]) -> float:
        words = len(self._tensors["embedding"])
        ids = (words ** np.random.default_rng(0).random(_TRIAL_TOKENS)).astype(np.int32)  # long-tailed, as text is
        self._respond = respond
        times = []
        for _ in range(_TRIALS):
            started = time.perf_counter()
            list(self._features(ids))  # the copy to the host waits for the device
            times.append(time.perf_counter() - started)
        return min(times)

    def _device_features(self, ids: np.ndarray) -> Iterator[Tensor]:
        padded = F.pad(torch.tensor(ids, device=self._device).long(), (self.widest // 2, (self.widest - 1) // 2))
        for start in range(0, len(ids), _CHUNK):
            count = min(_CHUNK, len(ids) - start)
            responses = [
                self._respond(view, padded[start + self.widest // 2 - size // 2 :][: count + size - 1])
                for view, size in enumerate(self._settings.kernel_sizes)
            ]
            yield torch.stack(responses).amax(0).tanh()

    def _features(self, ids: np.ndarray) -> Iterator[np.ndarray]:
        return (C.cpu().numpy() for C in self._device_features(ids))

    def _pool(self, documents: Sequence[np.ndarray]) -> tuple[np.ndarray, list[ScoredDocument]]:
        V, U = self._tensors["attention"], self._tensors["output"]
        logits, scored = V.new_zeros(len(documents), len(V)), []
        for row, ids in zip(logits, documents, strict=True):
            gram, kept = V.new_zeros(V.shape[1], V.shape[1]), []
            for C in self._device_features(ids):
                gram += C.T @ C
                if len(ids) <= KEPT_TOKENS:
                    kept.append(C.cpu().numpy())
            row += ((V @ gram) * U).sum(1)
            scored.append(ScoredDocument(ids, kept or None))
        return logits.cpu().numpy(), scored
