"""Tunes an encoder on the training notes: masked pieces, and the next sentence where it has that head."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import get_linear_schedule_with_warmup

from medcode_spark.coders.bert.epochs import Plan, run_epochs
from medcode_spark.coders.bert.network import padded
from medcode_spark.coders.bert.pieces import Window
from medcode_spark.coders.bert.settings import BertRecipe
from medcode_spark.progress import log
from medcode_spark.training.pretrained import load_pretrained

_MASKED_SHARE = 0.15


def load_language_model(recipe: BertRecipe) -> Any:
    options = {"dtype": torch.float32, **recipe.encoder_options}
    if load_pretrained("AutoConfig", recipe.encoder).model_type == "bert":
        model, report = load_pretrained("AutoModelForPreTraining", recipe.encoder, output_loading_info=True, **options)
        if not any("seq_relationship" in name for name in report["missing_keys"]):
            return model
    return load_pretrained("AutoModelForMaskedLM", recipe.encoder, **options)


@dataclass(frozen=True, repr=False)
class LanguageTask:
    model: Any
    mask_id: int
    special_ids: np.ndarray

    @property
    def predicts_next_sentence(self) -> bool:
        return any("seq_relationship" in name for name, _ in self.model.named_parameters())

    def tune(
        self, train: Sequence[Window], held_out: Sequence[Window], recipe: BertRecipe, random: np.random.Generator
    ) -> dict[str, list[float]]:
        """The curves by epoch. Perplexity's starts before the first epoch."""
        plan = Plan(
            examples=len(train),
            batch_size=recipe.lm_batch_size,
            epochs=recipe.lm_epochs,
            max_steps=recipe.max_steps,
        )
        optimizer = torch.optim.AdamW(self.model.parameters(), recipe.lm_learning_rate, fused=True)

        def loss_of(batch: np.ndarray) -> torch.Tensor:
            windows = [train[number] for number in batch]
            if not self.predicts_next_sentence:
                return self._masked_loss([window.ids for window in windows], random)[0]
            pairs = [_pair(window, train[int(random.integers(len(train)))], random) for window in windows]
            rows, segments, swapped = zip(*pairs, strict=True)
            loss, _, output = self._masked_loss(rows, random, token_type_ids=padded(segments, 0).to(self.model.device))
            return loss + cross_entropy(output.seq_relationship_logits, torch.tensor(swapped, device=loss.device))

        losses, perplexities = [], [self._perplexity(held_out, plan.batch_size)]
        schedule = get_linear_schedule_with_warmup(optimizer, 0, plan.steps)
        for epoch, loss in enumerate(run_epochs(self.model, loss_of, schedule, plan, random), 1):
            losses.append(loss)
            perplexities.append(self._perplexity(held_out, plan.batch_size))
            log.info("Language model, epoch %d: loss %.3f, held-out perplexity %.1f", epoch, loss, perplexities[-1])
        return {"lm_loss": losses, "perplexity": perplexities}

    @torch.no_grad()
    def _perplexity(self, windows: Sequence[Window], batch_size: int) -> float:
        self.model.eval()
        random, total, count = np.random.default_rng(0), 0.0, 0  # the same masks at every epoch
        for first in range(0, len(windows), batch_size):
            loss, masked, _ = self._masked_loss([window.ids for window in windows[first : first + batch_size]], random)
            total, count = total + loss.item() * masked, count + masked
        return math.exp(total / max(count, 1))

    def _masked_loss(
        self, rows: Sequence[np.ndarray], random: np.random.Generator, **inputs: torch.Tensor
    ) -> tuple[torch.Tensor, int, Any]:
        """Of the chosen pieces, BERT's rule masks 80%, replaces 10% at random and leaves 10%."""
        ids = padded(rows, self.model.config.pad_token_id or 0).numpy()
        present = padded([np.ones_like(row) for row in rows], 0)
        chosen = (random.random(ids.shape) < _MASKED_SHARE) & ~np.isin(ids, self.special_ids) & (present.numpy() > 0)
        fate, others = random.random(ids.shape), random.integers(self.model.config.vocab_size, size=ids.shape)
        shown = np.where(chosen & (fate < 0.8), self.mask_id, np.where(chosen & (fate > 0.9), others, ids))
        device = self.model.device
        output = self.model(input_ids=torch.from_numpy(shown).to(device), attention_mask=present.to(device), **inputs)
        logits, targets = output[0][torch.from_numpy(chosen)], torch.from_numpy(ids[chosen]).to(device)
        loss = cross_entropy(logits, targets, reduction="sum") / max(len(targets), 1)
        return loss, len(targets), output


def _pair(window: Window, other: Window, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, int]:
    """`[CLS] A [SEP] B [SEP]` in the window's length, its segment ids, and 1 if B comes from the other window."""
    cut = random.choice(window.sentence_starts) if len(window.sentence_starts) else len(window.ids) // 2
    swapped = other is not window and random.random() < 0.5
    second = (other.ids[1:-1] if swapped else window.ids[cut:-1])[: max(len(window.ids) - cut - 2, 0)]
    ids = np.concatenate([window.ids[:cut], window.ids[-1:], second, window.ids[-1:]])
    return ids, (np.arange(len(ids)) > cut).astype(int), int(swapped)
