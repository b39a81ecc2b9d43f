"""Tunes an encoder on the training notes: masked pieces, and the next sentence where it has that head."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from torch.nn.functional import cross_entropy
from transformers import DataCollatorForLanguageModeling, PreTrainedTokenizerFast, get_linear_schedule_with_warmup

from medcode_spark.coders.bert.epochs import Plan, run_epochs
from medcode_spark.coders.bert.network import IGNORED
from medcode_spark.coders.bert.pieces import Window
from medcode_spark.coders.bert.settings import BertRecipe
from medcode_spark.progress import log
from medcode_spark.training.pretrained import load_pretrained


def language_model_loader(encoder: str) -> str:
    """The Auto class that has the next-sentence head if the encoder was saved with one."""
    if load_pretrained("AutoConfig", encoder).model_type == "bert":
        _, report = load_pretrained("AutoModelForPreTraining", encoder, output_loading_info=True)
        if not any("seq_relationship" in name for name in report["missing_keys"]):
            return "AutoModelForPreTraining"
    return "AutoModelForMaskedLM"


def tokenizer_of_pieces(tokenizer: Any, used: np.ndarray) -> PreTrainedTokenizerFast:
    """What the collator needs to know of a vocabulary that has shrunk to the `used` pieces."""
    numbers = {piece: number for number, piece in enumerate(tokenizer.convert_ids_to_tokens(used.tolist()))}
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer(WordLevel(numbers)), **tokenizer.special_tokens_map)


@dataclass(frozen=True, repr=False)
class LanguageTask:
    model: Any
    tokenizer: PreTrainedTokenizerFast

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

        mask = DataCollatorForLanguageModeling(self.tokenizer, seed=recipe.seed)

        def loss_of(batch: np.ndarray) -> torch.Tensor:
            windows = [train[number] for number in batch]
            if not self.predicts_next_sentence:
                return self._masked_loss(mask([{"input_ids": window.ids} for window in windows]))[0]
            pairs = [_pair(window, train[int(random.integers(len(train)))], random) for window in windows]
            rows = [{"input_ids": ids, "token_type_ids": segments} for ids, segments, _ in pairs]
            loss, _, output = self._masked_loss(mask(rows))
            swapped = torch.tensor([swapped for _, _, swapped in pairs], device=loss.device)
            return loss + cross_entropy(output.seq_relationship_logits, swapped)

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
        mask = DataCollatorForLanguageModeling(self.tokenizer, seed=0)  # the same masks at every epoch
        total, count = 0.0, 0
        for first in range(0, len(windows), batch_size):
            rows = [{"input_ids": window.ids} for window in windows[first : first + batch_size]]
            loss, masked, _ = self._masked_loss(mask(rows))
            total, count = total + loss.item() * masked, count + masked
        return math.exp(total / max(count, 1))

    def _masked_loss(self, batch: Any) -> tuple[torch.Tensor, int, Any]:
        """The mean loss, the number of masked pieces, which can be 0, and the model's output."""
        targets = batch.pop("labels").to(self.model.device)
        output, masked = self.model(**batch.to(self.model.device)), targets != IGNORED
        count = int(masked.sum())
        return cross_entropy(output[0][masked], targets[masked], reduction="sum") / max(count, 1), count, output


def _pair(window: Window, other: Window, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, int]:
    """`[CLS] A [SEP] B [SEP]` in the window's length, its segment ids, and 1 if B comes from the other window."""
    cut = random.choice(window.sentence_starts) if len(window.sentence_starts) else len(window.ids) // 2
    swapped = other is not window and random.random() < 0.5
    second = (other.ids[1:-1] if swapped else window.ids[cut:-1])[: max(len(window.ids) - cut - 2, 0)]
    ids = np.concatenate([window.ids[:cut], window.ids[-1:], second, window.ids[-1:]])
    return ids, (np.arange(len(ids)) > cut).astype(int), int(swapped)
