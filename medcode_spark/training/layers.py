"""What the networks share."""

import torch
import torch.nn.functional as F
from torch import Tensor

_NEGLIGIBLE_GRADIENT = 1e-12


def dropped(words: Tensor, share: float) -> Tensor:
    """Twice as fast as `F.dropout`."""
    return words * torch.rand_like(words).ge_(share).div_(1 - share) if share else words


def prior_logits(prior: Tensor) -> Tensor:
    return torch.logit(prior, eps=1e-6)


def label_losses(logits: Tensor, gold: Tensor) -> Tensor:
    """Each document's cross-entropy, summed over labels."""
    # Confident logits give gradients that underflow further down, and subnormal numbers are slow on a CPU.
    logits.register_hook(lambda gradient: F.hardshrink(gradient, _NEGLIGIBLE_GRADIENT))
    return F.binary_cross_entropy_with_logits(logits, gold, reduction="none").sum(1)
