"""The papers' equations written down as printed, in plain PyTorch. Tests and benchmarks compare with these."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def literal_features(weights: Mapping[str, Tensor], tokens: Tensor) -> Tensor:
    """Equation 1: (tokens, filters)."""
    x = weights["embedding"][tokens].T[None]
    kernels = [weights[name] for name in sorted(weights) if name.startswith("views.")]
    channels = [F.conv1d(F.pad(x, (W.shape[2] // 2, (W.shape[2] - 1) // 2)), W) for W in kernels]
    return torch.stack(channels).amax(0).tanh()[0].T


def literal_logits(weights: Mapping[str, Tensor], tokens: Tensor, longest: int, softmax: bool = False) -> Tensor:
    """Equations 1 to 4, for a document no longer than `longest`."""
    C = literal_features(weights, tokens)
    attention = C @ weights["attention"].T
    P = (attention.softmax(0) if softmax else attention).T @ C
    T = torch.sigmoid(weights["length_weight"] * len(tokens) / longest + weights["length_bias"])
    return (weights["output"] * P).sum(1) + weights["bias"] + T


def literal_loss(
    weights: Mapping[str, Tensor],
    tokens: Tensor,
    gold: Tensor,
    titles: Sequence[Tensor],
    *,
    longest: int,
    strength: float,
    softmax: bool = False,
) -> Tensor:
    """Equations 5 and 6 for one document. `titles` has every label's token ids."""
    loss = F.binary_cross_entropy_with_logits(literal_logits(weights, tokens, longest, softmax), gold, reduction="sum")
    W = weights["description.convolution.weight"]
    billed = [label for label in gold.nonzero()[:, 0].tolist() if len(titles[label])]
    if not billed:
        return loss
    words = weights["embedding"][torch.cat([titles[label] for label in billed])]
    for V, x in zip(weights["attention"][billed], words.split([len(titles[label]) for label in billed]), strict=True):
        padded = F.pad(x.T[None], (W.shape[2] // 2, (W.shape[2] - 1) // 2))
        pooled = F.conv1d(padded, W, weights["description.convolution.bias"])[0].amax(1)
        f = torch.sigmoid(weights["description.dense.weight"] @ pooled + weights["description.dense.bias"])
        loss = loss + strength * (V - f).square().sum()
    return loss


def caml_logits(embedding: Tensor, kernel: Tensor, attention: Tensor, output: Tensor, tokens: Tensor) -> Tensor:
    """CAML (Mullenbach et al., 2018): one convolution, then softmax attention for each label."""
    H = F.conv1d(embedding[tokens].T[None], kernel, padding=kernel.shape[2] // 2)[0].tanh()
    return (((attention @ H).softmax(1) @ H.T) * output).sum(1)
