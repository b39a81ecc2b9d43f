"""A network, its embedding and their optimisers: one step at a time, on any engine."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from medcode_spark.text.vocabulary import PADDING, UNKNOWN
from medcode_spark.training.batches import with_titles
from medcode_spark.training.engine import Engine
from medcode_spark.training.job import TrainingJob
from medcode_spark.training.shards import Example

# A rank whose shard has run out still takes part in the step, with this example at zero weight.
_FILLER = Example(np.array([UNKNOWN], np.int32), np.array([], np.int32))


class _Loss(nn.Module):
    """DDP watches `forward` alone, so the loss has to be one."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Any) -> Tensor:
        return self.network.loss(*inputs).sum()


class Learner:
    """The embedding is most of the weights and a step touches few of its rows.

    So it stays outside the network: only the rows in the global batch are sent between ranks and updated.
    """

    def __init__(self, job: TrainingJob, engine: Engine) -> None:
        settings = job.settings
        self._engine, self._titles, self._seed = engine, job.titles, settings.seed
        self._title_examples = settings.title_examples
        torch.manual_seed(settings.seed)
        self._network = job.network().to(engine.device)
        self._embedding = nn.Parameter(torch.tensor(job.vectors, device=engine.device))
        scale = math.sqrt(engine.size) if settings.scale_learning_rate else 1
        dense = torch.optim.Adam(self._network.parameters(), scale * settings.learning_rate, fused=True)
        sparse = torch.optim.SparseAdam([self._embedding], scale * settings.embedding_learning_rate)
        self._loss, dense_for_all = engine.distribute(_Loss(self._network), dense)
        self._optimizers = {"dense": dense_for_all, "sparse": sparse}

    def step(self, batch: Sequence[Example], number: int) -> float:
        """One update on all ranks' batches together. Returns the summed loss of this rank's."""
        engine, examples = self._engine, batch or [_FILLER]
        # Seeding by step number leaves no random state for a checkpoint to lose.
        seeds = np.random.SeedSequence([self._seed, number, engine.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        if self._title_examples:
            random = np.random.default_rng(seeds)
            examples = [with_titles(example, self._titles, self._title_examples, random) for example in examples]
        gold = np.zeros((len(examples), len(self._titles)), np.float32)
        for row, example in zip(gold, examples, strict=True):
            row[example.labels] = 1
        titles = self._titles[gold.any(0)]
        titles = titles[:, : max(1, (titles != PADDING).sum(1).max(initial=0))]
        rows, local_ids, global_batch = self._rows_in_use(
            [titles, *(example.tokens for example in examples)], len(batch)
        )
        vectors = self._embedding.detach()[rows].requires_grad_()
        documents = [self._on_device(local_ids[example.tokens]) for example in examples]

        self._network.train()
        with self._autocast():
            loss = self._loss(vectors, documents, self._on_device(gold), self._on_device(local_ids[titles]))
        loss = loss * bool(batch)
        (loss * engine.size / global_batch).backward()
        assert vectors.grad is not None
        gradient = engine.sum(vectors.grad)[1:] / engine.size  # padding stays zero
        self._embedding.grad = torch.sparse_coo_tensor(
            rows[None, 1:], gradient, self._embedding.shape, is_coalesced=True, check_invariants=False
        )
        for optimizer in self._optimizers.values():
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()

    @torch.no_grad()
    def scores(self, batch: Sequence[Example]) -> np.ndarray:
        """In full precision, as coding is: the threshold is tuned on these."""
        self._network.eval()
        documents = [self._on_device(example.tokens.astype(np.int64)) for example in batch]
        return self._network(self._embedding, documents).sigmoid().cpu().numpy()

    def weights(self) -> dict[str, Tensor]:
        weights = {"embedding": self._embedding, **self._network.state_dict()}
        return {name: tensor.detach().to("cpu", copy=True) for name, tensor in weights.items()}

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
        weights = dict(groups["weights"])
        self._embedding.data.copy_(weights.pop("embedding"))
        self._network.load_state_dict(weights)
        for group, optimizer in self._optimizers.items():
            state: dict[int, dict[str, Any]] = {}
            for key, tensor in groups[group].items():
                index, _, name = key.partition(".")
                state.setdefault(int(index), {})[name] = int(tensor) if name == "step" else tensor
            optimizer.load_state_dict({**optimizer.state_dict(), "state": state})

    def _rows_in_use(self, id_arrays: list[np.ndarray], examples: int) -> tuple[Tensor, np.ndarray, int]:
        """The embedding rows that any rank needs, each word's place among them, and the global batch size."""
        marks = np.zeros(len(self._embedding) + 1, np.int32)
        for ids in id_arrays:
            marks[ids] = 1
        marks[PADDING], marks[-1] = 1, examples
        marks = self._engine.sum(self._on_device(marks)).cpu().numpy()
        rows = np.flatnonzero(marks[:-1])
        places = np.zeros(len(self._embedding), np.int64)
        places[rows] = np.arange(len(rows))
        return self._on_device(rows), places, int(marks[-1])

    def _autocast(self) -> torch.autocast:
        device = self._engine.device.type
        enabled = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast(device, torch.bfloat16, enabled=enabled)

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._engine.device)
