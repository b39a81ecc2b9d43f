"""PLM-ICD (Huang, Tsai and Chen, 2022), with the label attention of LAAT (Vu et al., 2020).

Shapes: N tokens, H hidden dimensions, L labels.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from medcode_spark.coders.plm_icd.settings import SavedPlmIcd
from medcode_spark.training.layers import label_losses

_CHUNKS_AT_ONCE = 16


class PlmIcd(nn.Module):
    def __init__(self, encoder: Any, settings: SavedPlmIcd, labels: int) -> None:
        super().__init__()
        self.encoder, self._settings, hidden = encoder, settings, encoder.config.hidden_size
        self.keys = nn.Linear(hidden, hidden, bias=False)
        self.attention = nn.Linear(hidden, labels, bias=False)
        self.output = nn.Linear(hidden, labels)

    def forward(self, documents: Sequence[Tensor]) -> Tensor:
        """(documents, L) logits, from token ids."""
        rows = []
        for tokens in documents:
            logits = torch.zeros_like(self.output.bias)
            for decay, shares in self.attend(tokens):
                logits = logits * decay + shares.sum(0)
            rows.append(logits + self.output.bias)
        return torch.stack(rows)

    def loss(self, documents: Sequence[Tensor], gold: Tensor) -> Tensor:
        return label_losses(self(documents), gold)

    def encode(self, tokens: Tensor) -> Iterator[Tensor]:
        """The tokens' (N, H) states, in blocks of whole chunks. Each chunk is read alone, between special tokens."""
        opening, closing = tokens.new_tensor(self._settings.opening), tokens.new_tensor(self._settings.closing)
        room = self._settings.chunk_tokens - len(opening) - len(closing)
        for start in range(0, len(tokens), room * _CHUNKS_AT_ONCE):
            block = tokens[start : start + room * _CHUNKS_AT_ONCE]
            chunks = [torch.cat([opening, chunk, closing]) for chunk in block.split(room)]
            ids = nn.utils.rnn.pad_sequence(chunks, True, self.encoder.config.pad_token_id or 0)
            mask = nn.utils.rnn.pad_sequence([torch.ones_like(chunk) for chunk in chunks], True)
            states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
            yield states[:, len(opening) : len(opening) + room].flatten(0, 1)[: len(block)]

    def attend(self, tokens: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """For each block: the (L) factor that scales all earlier shares, and its tokens' (N, L) shares of the logits.

        The softmax runs over all the tokens. It is merged block by block, so that the memory of coding does not grow
        with the encounter.
        """
        log_total = torch.full_like(self.output.bias, -torch.inf)
        for states in self.encode(tokens):
            weights = self.attention(self.keys(states).tanh()).float()
            earlier, log_total = log_total, torch.logaddexp(log_total, weights.logsumexp(0))
            yield (earlier - log_total).exp(), (weights - log_total).exp() * (states @ self.output.weight.T).float()
