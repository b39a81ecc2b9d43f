"""From a rank's row groups to its batches for one epoch."""

from collections.abc import Iterable, Iterator
from itertools import chain, count, islice, repeat

import numpy as np

from medcode_spark.training.shards import Example

_BATCHES_A_WINDOW = 32


def epoch_batches(
    row_groups: Iterable[list[Example]], *, steps: int, batch_size: int, segment: int, seed: int, rank: int
) -> Iterator[list[Example]]:
    """Exactly `steps` batches that hold each example once. A short shard ends in empty batches.

    Each window of examples is sorted by length and cut into batches, which all ranks shuffle alike.
    So at any step the ranks hold about as many tokens each, without a word between them.
    """
    own = np.random.default_rng([seed, rank, 0])
    examples = (
        _random_segment(group[index], segment, own) for group in row_groups for index in own.permutation(len(group))
    )

    def batches() -> Iterator[list[Example]]:
        for window_number in count():
            window = list(islice(examples, batch_size * _BATCHES_A_WINDOW))
            if not window:
                return
            window.sort(key=lambda example: len(example.tokens))
            for slot in np.random.default_rng([seed, window_number, 1]).permutation(_BATCHES_A_WINDOW):
                if batch := window[slot * batch_size : (slot + 1) * batch_size]:
                    yield batch

    return islice(chain(batches(), repeat([])), steps)


def _random_segment(example: Example, length: int, random: np.random.Generator) -> Example:
    if len(example.tokens) <= length:
        return example
    start = random.integers(len(example.tokens) - length + 1)
    return Example(example.tokens[start : start + length], example.labels)
