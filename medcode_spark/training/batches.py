"""From a rank's row groups to its batches for one epoch."""

from collections.abc import Iterable, Iterator
from itertools import chain, count, islice, repeat

import numpy as np

from medcode_spark.text.vocabulary import PADDING
from medcode_spark.training.shards import Example

_BATCHES_A_WINDOW = 32


def epoch_batches(
    row_groups: Iterable[list[Example]], *, steps: int, batch_size: int, segment: int, seed: int, rank: int
) -> Iterator[list[Example]]:
    """Exactly `steps` batches that hold each example once. A short shard ends in empty batches.

    Each window of examples is sorted by length and cut into batches, which all ranks shuffle alike.
    So at any step the ranks hold about as many tokens each, without having to communicate.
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


def with_titles(example: Example, titles: np.ndarray, count: int, random: np.random.Generator) -> Example:
    """Writes the titles of random labels into the text. Most codes have few real examples, and a title is one more."""
    titled = np.flatnonzero(titles[:, 0] != PADDING)
    labels = random.choice(titled, min(count, len(titled)), replace=False)
    words = titles[labels]
    places = np.broadcast_to(random.integers(len(example.tokens) + 1, size=(len(labels), 1)), words.shape)
    tokens = np.insert(example.tokens, places[words != PADDING], words[words != PADDING])
    return Example(tokens, np.union1d(example.labels, labels))


def _random_segment(example: Example, length: int, random: np.random.Generator) -> Example:
    if len(example.tokens) <= length:
        return example
    start = random.integers(len(example.tokens) - length + 1)
    return Example(example.tokens[start : start + length], example.labels)
