"""The learner of the networks on word vectors.

The embedding is most of their weights, and a step touches few of its rows. So it stays outside the network: only the
rows in the global batch are sent between ranks and updated.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from medcode_spark.text.vocabulary import PADDING
from medcode_spark.training.batches import with_titles
from medcode_spark.training.engine import Engine
from medcode_spark.training.learner import FILLER, Learner, gold_matrix
from medcode_spark.training.settings import WordLoopSettings
from medcode_spark.training.shards import Example


class WordLearner(Learner):
    def __init__(
        self,
        engine: Engine,
        *,
        settings: WordLoopSettings,
        network: Callable[[], nn.Module],
        vectors: np.ndarray,
        titles: np.ndarray,
    ) -> None:
        """`network` builds a module with `forward(vectors, documents)` and `loss(vectors, documents, gold, titles)`.

        The embedding starts from `vectors`. `titles` has each label's title as token ids, padded with 0.
        """
        torch.manual_seed(settings.seed)
        built = network().to(engine.device)
        optimizer = torch.optim.Adam(built.parameters(), settings.learning_rate, fused=True)
        super().__init__(engine, settings, built, optimizer)
        self._titles, self._title_examples = titles, settings.title_examples
        self._embedding = nn.Parameter(torch.tensor(vectors, device=engine.device))
        rate = self._rate_scale * settings.embedding_learning_rate
        self._optimizers["sparse"] = torch.optim.SparseAdam([self._embedding], rate)

    def _backward(self, batch: Sequence[Example], random: np.random.Generator) -> Tensor:
        engine, examples = self._engine, batch or [FILLER]
        if self._title_examples:
            examples = [with_titles(example, self._titles, self._title_examples, random) for example in examples]
        gold = gold_matrix(examples, len(self._titles))
        titles = self._titles[gold.any(0)]
        titles = titles[:, : max(1, (titles != PADDING).sum(1).max(initial=0))]
        rows, local_ids, global_batch = self._rows_in_use([titles, *(one.tokens for one in examples)], len(batch))
        vectors = self._embedding.detach()[rows].requires_grad_()
        documents = [self._on_device(local_ids[example.tokens]) for example in examples]
        with self._autocast():
            loss = self._loss(vectors, documents, self._on_device(gold), self._on_device(local_ids[titles]))
        loss = loss * bool(batch)
        (loss * engine.size / global_batch).backward()
        assert vectors.grad is not None
        gradient = engine.sum(vectors.grad)[1:] / engine.size  # padding stays zero
        self._embedding.grad = torch.sparse_coo_tensor(
            rows[None, 1:], gradient, self._embedding.shape, is_coalesced=True, check_invariants=False
        )
        return loss

    def _logits(self, documents: list[Tensor]) -> Tensor:
        return self._network(self._embedding, documents)

    def _tensors(self) -> dict[str, Tensor]:
        return {"embedding": self._embedding, **super()._tensors()}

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
