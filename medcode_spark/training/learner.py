"""A network with its optimisers: one step at a time, on any engine."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from medcode_spark.training.engine import Engine
from medcode_spark.training.settings import LoopSettings
from medcode_spark.training.shards import Example

# A rank whose shard has run out still takes part in the step, with this example at zero weight.
FILLER = Example(np.array([1], np.int32), np.array([], np.int32))


class _Loss(nn.Module):
    """DistributedDataParallel watches `forward` alone, so the loss has to be one."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Any) -> Tensor:
        return self.network.loss(*inputs).sum()


class Learner(ABC):
    """What the training loop drives. A subclass says how its network reads a batch."""

    def __init__(self, engine: Engine, settings: LoopSettings, network: nn.Module, optimizer: Optimizer) -> None:
        """`network` is on the engine's device, and its `loss` gives a number for each example."""
        self._engine, self._seed, self._network = engine, settings.seed, network
        self._rate_scale = math.sqrt(engine.size) if settings.scale_learning_rate else 1
        for group in optimizer.param_groups:
            group["lr"] *= self._rate_scale
        self._loss, for_all_ranks = engine.distribute(_Loss(network), optimizer)
        self._optimizers = {"dense": for_all_ranks}

    @abstractmethod
    def _backward(self, batch: Sequence[Example], random: np.random.Generator) -> Tensor:
        """Leaves the gradient of the mean loss over all ranks' examples, and returns this rank's summed loss."""

    @abstractmethod
    def _logits(self, documents: list[Tensor]) -> Tensor:
        """(documents, labels), from token ids."""

    def step(self, batch: Sequence[Example], number: int) -> float:
        """One update on all ranks' batches together. Returns the summed loss of this rank's."""
        # Seeding by step number leaves no random state for a checkpoint to lose.
        seeds = np.random.SeedSequence([self._seed, number, self._engine.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        self._network.train()
        loss = self._backward(batch, np.random.default_rng(seeds))
        for optimizer in self._optimizers.values():
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()

    @torch.no_grad()
    def scores(self, batch: Sequence[Example]) -> np.ndarray:
        """In full precision, as coding is: the threshold is tuned on these."""
        self._network.eval()
        documents = [self._on_device(example.tokens.astype(np.int64)) for example in batch]
        return self._logits(documents).sigmoid().cpu().numpy()

    def weights(self) -> dict[str, Tensor]:
        return {name: tensor.detach().to("cpu", copy=True) for name, tensor in self._tensors().items()}

    def state(self) -> dict[str, dict[str, Tensor]]:
        groups = {"weights": self.weights()}
        for group, optimizer in self._optimizers.items():
            groups[group] = {
                f"{index}.{name}": torch.as_tensor(value)
                for index, state in optimizer.state_dict()["state"].items()
                for name, value in state.items()
            }
        return groups

    def restore(self, groups: dict[str, dict[str, Tensor]]) -> None:
        for name, tensor in self._tensors().items():
            tensor.data.copy_(groups["weights"][name])
        for group, optimizer in self._optimizers.items():
            state: dict[int, dict[str, Any]] = {}
            for key, tensor in groups[group].items():
                index, _, name = key.partition(".")
                state.setdefault(int(index), {})[name] = int(tensor) if name == "step" else tensor
            optimizer.load_state_dict({**optimizer.state_dict(), "state": state})

    def _tensors(self) -> dict[str, Tensor]:
        return self._network.state_dict()

    def _autocast(self, bfloat16: bool | None = None) -> torch.autocast:
        """By default, bfloat16 is used on a GPU that has it."""
        device = self._engine.device.type
        if bfloat16 is None:
            bfloat16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast(device, torch.bfloat16, enabled=bfloat16)

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._engine.device)


def gold_matrix(examples: Sequence[Example], labels: int) -> np.ndarray:
    gold = np.zeros((len(examples), labels), np.float32)
    for row, example in zip(gold, examples, strict=True):
        row[example.labels] = 1
    return gold
