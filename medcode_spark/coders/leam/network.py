"""LEAM (Wang et al., 2018) for training: a word is attended to if the phrase around it is near any label's vector.

Shapes: B documents, N tokens, E embedding dimensions, L labels.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from medcode_spark.coders.leam.settings import LeamSettings
from medcode_spark.training.layers import dropped, label_losses, prior_logits

_START_SHARPNESS = 5.0  # cosines lie within 1, and a softmax over so narrow a range is almost a mean


class Leam(nn.Module):
    def __init__(self, settings: LeamSettings, *, prior: Tensor, titles: Tensor) -> None:
        """`titles` is (L, E): the mean word vector of each label's title, where its own vector starts."""
        super().__init__()
        self.settings, width = settings, 2 * settings.radius + 1
        start = F.normalize(F.normalize(titles) + 0.01 * torch.randn_like(titles))
        self.label_vectors = nn.Parameter(start)
        self.window = nn.Parameter(torch.full((width,), _START_SHARPNESS / width))
        self.label_bias = nn.Parameter(torch.zeros(len(prior)))
        self.output = nn.Parameter(start.clone())
        self.bias = nn.Parameter(prior_logits(prior))

    def forward(self, vectors: Tensor, documents: Sequence[Tensor]) -> Tensor:
        """(B, L) logits. `documents` index the rows of `vectors`."""
        with torch.autocast(vectors.device.type, enabled=False):
            pooled = torch.stack([self._pool(F.embedding(tokens, vectors)) for tokens in documents])
            return F.linear(pooled, self.output, self.bias)

    def _pool(self, words: Tensor) -> Tensor:
        """The window is linear, so it runs over the E dimensions and not over the L cosines."""
        radius, labels = self.settings.radius, F.normalize(self.label_vectors)
        phrases = F.pad(F.normalize(words), (0, 0, radius, radius)).unfold(0, len(self.window), 1) @ self.window
        with torch.no_grad():  # only the nearest label gets a gradient
            nearest = torch.addmm(self.label_bias, phrases, labels.T).argmax(1)
        strength = ((phrases * labels[nearest]).sum(1) + self.label_bias[nearest]).relu()
        return strength.softmax(0) @ dropped(words, self.settings.dropout * self.training)

    def loss(self, vectors: Tensor, documents: Sequence[Tensor], gold: Tensor, titles: Tensor) -> Tensor:
        """The regulariser covers the document's own labels, since all of them would cost L times L."""
        billed = gold.any(0).nonzero()[:, 0]
        misread = F.cross_entropy(self.label_vectors[billed] @ self.output.T, billed, reduction="none")
        penalty = (gold[:, billed] * misread).sum(1) / gold.sum(1).clamp(min=1)
        return label_losses(self(vectors, documents), gold) + self.settings.label_weight * penalty
