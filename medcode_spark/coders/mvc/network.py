"""MVC-LDA and MVC-RLDA for training, and CAML, which is one view with a softmax. Equation numbers are MVC's.

Shapes: B documents, N tokens, E embedding dimensions, F filters, L labels.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from medcode_spark.coders.mvc.convolution import convolve
from medcode_spark.coders.mvc.settings import MvcSettings
from medcode_spark.training.layers import dropped, label_losses, prior_logits


class _Strongest(torch.autograd.Function):
    """The maximum across views. torch's own spends several times as long sharing gradients between ties."""

    @staticmethod
    def forward(context: Any, *views: Tensor) -> Tensor:
        strongest = reduce(torch.maximum, views)
        context.save_for_backward(strongest, *views)
        return strongest

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        strongest, *views = context.saved_tensors
        return tuple(torch.eq(view, strongest, out=torch.empty_like(view)).mul_(gradient) for view in views)


class DescriptionEncoder(nn.Module):
    """The function f of equation 6, up to its sigmoid. It has no embedding: the caller's is tied to it."""

    def __init__(self, dimensions: int, filters: int, kernel_size: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(dimensions, filters, kernel_size, padding=kernel_size // 2)
        self.dense = nn.Linear(filters, filters)

    def forward(self, words: Tensor, present: Tensor) -> Tensor:
        """(titles, N, E) vectors and their (titles, N) mask to (titles, F)."""
        features = self.convolution(words.transpose(1, 2))[:, :, : present.shape[1]]
        return self.dense(features.masked_fill(~present[:, None], -torch.inf).amax(2))


class Mvc(nn.Module):
    """The network after the embedding, which the trainer owns because it is updated row by row."""

    def __init__(self, settings: MvcSettings, *, dimensions: int, prior: Tensor, longest: int) -> None:
        """`prior` is each label's share of training encounters; `longest` the longest training input."""
        super().__init__()
        self.settings, self.longest = settings, longest
        filters, labels = settings.filters, len(prior)
        self.views = nn.ModuleList(nn.Conv1d(dimensions, filters, size, bias=False) for size in settings.kernel_sizes)
        self.attention = nn.Parameter(nn.init.xavier_uniform_(torch.empty(labels, filters)))
        self.output = nn.Parameter(torch.zeros(labels, filters))
        # With a zero output and the length term at one half, the first prediction is the label prior.
        self.bias = nn.Parameter(prior_logits(prior) - 0.5 * settings.length_term)
        if settings.filter_bias:
            self.filter_bias = nn.Parameter(torch.zeros(filters))
        if settings.length_term:
            self.length_weight = nn.Parameter(torch.zeros(labels))
            self.length_bias = nn.Parameter(torch.zeros(labels))
        if settings.description_weight:
            self.description = DescriptionEncoder(dimensions, filters, max(settings.kernel_sizes))

    def convolve(self, vectors: Tensor, documents: Sequence[Tensor]) -> list[Tensor]:
        """Equation 1: an (N, F) matrix for each document.

        The documents are laid end to end with zeros between them, so no work is spent on padding.
        """
        widest = max(self.settings.kernel_sizes)
        gap = documents[0].new_zeros(widest // 2)
        pieces = [count for tokens in documents for count in (len(tokens), len(gap))]
        packed = torch.cat([gap, *(part for tokens in documents for part in (tokens, gap))])
        words = F.embedding(F.pad(packed, (0, widest - 1 - len(gap))), vectors)
        words = dropped(words, self.settings.dropout * self.training)
        strongest = _Strongest.apply(*convolve(words, [cast(Tensor, view.weight) for view in self.views])).float()
        if self.settings.filter_bias:
            strongest = strongest + self.filter_bias
        return list(strongest.tanh().split(pieces)[::2])

    def forward(self, vectors: Tensor, documents: Sequence[Tensor]) -> Tensor:
        """(B, L) logits. `documents` index the rows of `vectors`, whose row 0 is zero."""
        features = self.convolve(vectors, documents)
        lengths = torch.tensor([len(tokens) for tokens in documents], device=vectors.device) / self.longest
        # A sum over thousands of tokens loses too much in bf16.
        with torch.autocast(vectors.device.type, enabled=False):
            if self.settings.attention == "softmax":
                logits = torch.stack([self._attend(C) for C in features])
            else:
                # Equation 2 is a plain sum, so past the longest training input it is scaled back.
                logits = self._pool(features) / lengths.clamp(min=1)[:, None]
            if self.settings.length_term:
                logits = logits + (lengths.clamp(max=1)[:, None] * self.length_weight + self.length_bias).sigmoid()
            return logits + self.bias

    def _pool(self, features: list[Tensor]) -> Tensor:
        """Equations 2 and 4 as U'(C'C)V, which never makes a tokens-by-labels matrix."""
        return torch.stack([((self.attention @ (C.T @ C)) * self.output).sum(1) for C in features])

    def _attend(self, C: Tensor) -> Tensor:
        keys = C.contiguous()[None, None]
        pooled = F.scaled_dot_product_attention(self.attention[None, None], keys, keys, scale=1.0)
        return (pooled[0, 0] * self.output).sum(1)

    def loss(self, vectors: Tensor, documents: Sequence[Tensor], gold: Tensor, titles: Tensor) -> Tensor:
        """Equation 6 for each document, summed over labels.

        `titles` is (labels in `gold`, N), padded with 0 and in label order, so each is encoded once.
        """
        losses = label_losses(self(vectors, documents), gold)
        if not self.settings.description_weight:
            return losses
        billed = gold.any(0).nonzero()[:, 0]
        titled = titles[:, 0] != 0
        billed, titles = billed[titled], titles[titled]
        targets = self.description(F.embedding(titles, vectors), titles != 0)
        if self.settings.regularised == "attention":
            distances = (self.attention[billed] - targets.sigmoid()).square().sum(1)
        else:
            distances = (self.output[billed] - targets).square().sum(1)
        return losses + self.settings.description_weight * (gold[:, billed] * distances).sum(1)
