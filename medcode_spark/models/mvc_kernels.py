"""The inner loops of fast MVC coding."""

import numpy as np

from medcode_spark.jit import kernel

_BLOCK = 16  # tokens whose sums stay in the first-level cache


@kernel
def strongest_views(table: np.ndarray, rows: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """Equation 1 before its tanh, as sums of table rows.

    `rows` has `max(sizes) - 1` more entries than `out`: the context on both sides. A table row holds
    each view's taps from last to first, so a word adds one unbroken run of numbers to each view's sums.
    """
    filters, widest = out.shape[1], sizes.max()
    sums = np.zeros((len(sizes), (_BLOCK + widest) * filters), np.float32)
    flat = out.reshape(-1)
    for start in range(0, len(rows), _BLOCK):
        count = min(_BLOCK, len(rows) - start)
        for index in range(count):
            row, offset = table[rows[start + index]], 0
            for view in range(len(sizes)):
                width = sizes[view] * filters
                shift = (widest - 1) // 2 - (sizes[view] - 1) // 2
                target, source = sums[view, (index + shift) * filters :], row[offset : offset + width]
                for position in range(width):
                    target[position] += source[position]
                offset += width
        skipped = max(0, widest - 1 - start)  # sums centred before the first token
        if skipped < count:
            done = flat[(start + skipped - widest + 1) * filters : (start + count - widest + 1) * filters]
            for view in range(len(sizes)):
                source = sums[view, skipped * filters :]
                for position in range(len(done)):
                    done[position] = max(done[position], source[position]) if view else source[position]
        for view in range(len(sizes)):
            target, source = sums[view], sums[view, count * filters :]
            for position in range(widest * filters):
                target[position] = source[position]
            target[widest * filters :] = 0


@kernel
def track_peaks(
    weights: np.ndarray, outputs: np.ndarray, start: int, apart: int, heights: np.ndarray, positions: np.ndarray
) -> None:
    """Keeps each label's highest `weights * outputs`, best first and at least `apart` tokens from each other.

    `weights` and `outputs` are (labels, tokens) for the tokens from `start` on.
    """
    last = heights.shape[1] - 1
    for label in range(len(weights)):
        height, position = heights[label], positions[label]
        for token in range(weights.shape[1]):
            value = weights[label, token] * outputs[label, token]
            if value <= height[last]:
                continue
            slot = last
            for rank in range(last):
                if height[rank] > 0 and start + token - position[rank] < apart:
                    slot = rank
            if value <= height[slot]:
                continue
            while slot and height[slot - 1] < value:
                height[slot], position[slot] = height[slot - 1], position[slot - 1]
                slot -= 1
            height[slot], position[slot] = value, start + token
