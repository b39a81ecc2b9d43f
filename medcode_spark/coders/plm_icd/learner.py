"""How PLM-ICD starts, and how it takes a step of the training loop."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from medcode_spark.coders.plm_icd.coder import load_network
from medcode_spark.coders.plm_icd.network import PlmIcd
from medcode_spark.coders.plm_icd.settings import PlmIcdRecipe, SavedPlmIcd
from medcode_spark.coders.plm_icd.tokens import SubwordEncoder
from medcode_spark.storage import Location
from medcode_spark.training.encoders import save_weights, saved_config
from medcode_spark.training.engine import Engine
from medcode_spark.training.layers import prior_logits
from medcode_spark.training.learner import FILLER, Learner, gold_matrix
from medcode_spark.training.pretrained import load_encoder
from medcode_spark.training.shards import Example


def write_start(recipe: PlmIcdRecipe, prior: np.ndarray, file: Location) -> tuple[SavedPlmIcd, SubwordEncoder]:
    """Stores the first weights where every rank can read them, so that the driver alone needs the encoder."""
    torch.manual_seed(recipe.seed)
    tokenizer, encoder = load_encoder(recipe.encoder, recipe.encoder_options, recipe.chunk_tokens, "chunk_tokens")
    subwords = SubwordEncoder(tokenizer.backend_tokenizer)
    subwords.tokenizer.no_truncation()
    subwords.tokenizer.no_padding()
    opening, closing = subwords.special_tokens()
    settings = SavedPlmIcd(
        encoder=saved_config(encoder), chunk_tokens=recipe.chunk_tokens, opening=opening, closing=closing
    )
    network = PlmIcd(encoder, settings, len(prior))
    network.output.bias.data.copy_(prior_logits(torch.from_numpy(prior)))
    file.write_bytes(save_weights(network.state_dict()))
    return settings, subwords


class PlmIcdLearner(Learner):
    def __init__(
        self, engine: Engine, *, recipe: PlmIcdRecipe, settings: SavedPlmIcd, start: Location, labels: int, rows: int
    ) -> None:
        """`rows` is the number of examples in the largest shard, which sets the length of an epoch."""
        network = load_network(settings, labels, start.read_bytes()).to(engine.device)
        _freeze_unused(network, engine.device)
        encoder = [parameter for parameter in network.encoder.parameters() if parameter.requires_grad]
        head = [parameter for name, parameter in network.named_parameters() if not name.startswith("encoder.")]
        groups = [{"params": encoder, "lr": recipe.learning_rate}, {"params": head, "lr": recipe.head_learning_rate}]
        super().__init__(engine, recipe, network, torch.optim.Adam(groups, fused=True))
        self._recipe, self._labels = recipe, labels
        self._peak_rates = [group["lr"] for group in self._optimizers["dense"].param_groups]
        planned = recipe.max_epochs * math.ceil(rows / recipe.batch_size)
        self._steps = min(planned, recipe.max_steps or planned)

    def step(self, batch: Sequence[Example], number: int) -> float:
        """The learning rates rise and then fall linearly. They follow from the step number, so they resume too."""
        warmup = math.ceil(self._recipe.warmup_share * self._steps)
        share = (number + 1) / warmup if number < warmup else (self._steps - number) / max(self._steps - warmup, 1)
        for group, peak in zip(self._optimizers["dense"].param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * max(share, 0)
        return super().step(batch, number)

    def _backward(self, batch: Sequence[Example], random: np.random.Generator) -> Tensor:
        engine, examples = self._engine, batch or [FILLER]
        global_batch = engine.sum(self._on_device(np.array([len(batch)], np.float32))).item()
        documents = [self._on_device(example.tokens.astype(np.int64)) for example in examples]
        with self._autocast(self._recipe.bfloat16):
            loss = self._loss(documents, self._on_device(gold_matrix(examples, self._labels))) * bool(batch)
        (loss * engine.size / global_batch).backward()
        return loss

    def _logits(self, documents: list[Tensor]) -> Tensor:
        return self._network(documents)


def _freeze_unused(network: PlmIcd, device: torch.device) -> None:
    """Ranks would wait for the gradients of weights that the token states do not use, such as a pooler's."""
    network([torch.tensor(FILLER.tokens, dtype=torch.long, device=device)]).sum().backward()
    for parameter in network.parameters():
        parameter.requires_grad_(parameter.grad is not None)
    network.zero_grad()
