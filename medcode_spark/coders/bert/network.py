"""A Hugging Face encoder with a linear layer that gives each word piece a code, or none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

IGNORED = -100


class TokenClassifier(nn.Module):
    def __init__(self, encoder: Any, codes: int) -> None:
        super().__init__()
        self.encoder, self.dropout = encoder, nn.Dropout(0.1)
        self.head = nn.Linear(encoder.config.hidden_size, 1 + codes)

    def forward(self, windows: Sequence[np.ndarray]) -> torch.Tensor:
        """(windows, pieces, 1 + codes) logits. Class 0 is no code."""
        device = self.head.weight.device
        ids = padded(windows, self.encoder.config.pad_token_id or 0).to(device)
        mask = padded([np.ones_like(window) for window in windows], 0).to(device)
        return self.head(self.dropout(self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state))


def padded(rows: Sequence[np.ndarray], value: int) -> torch.Tensor:
    return nn.utils.rnn.pad_sequence([torch.from_numpy(row).long() for row in rows], True, value)
