"""The inner loops of fast MVC coding."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from medcode_spark.coders.mvc.panels import multiply
from medcode_spark.jit import kernel

_BLOCK = 16  # tokens whose sums stay in the first-level cache
_LANES = 16  # the floats in a cache line
_STRETCH = 12  # tokens that yield one candidate for evidence


@intrinsic
def _add_and_prefetch(typing_context: Any, target: Any, source: Any, upcoming: Any) -> Any:
    """`target += source`, while asking for as much of `upcoming`: the processor cannot guess the next word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        lines, number = ir.VectorType(ir.FloatType(), _LANES).as_pointer(), ir.IntType(32)
        prefetch = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.VoidType(), [lines, number, number, number]), "llvm.prefetch.p0"
        )
        length = builder.extract_value(arrays[1].shape, 0)
        with cgutils.for_range(builder, builder.udiv(length, length.type(_LANES))) as loop:
            target, source, upcoming = (
                builder.gep(builder.bitcast(array.data, lines), [loop.index]) for array in arrays
            )
            # To read, into the nearest cache, as data.
            builder.call(prefetch, [upcoming, number(0), number(3), number(1)])
            builder.store(builder.fadd(builder.load(target, align=4), builder.load(source, align=4)), target, align=4)

    return types.void(target, source, upcoming), generate


@kernel
def _tanh_in_place(values: np.ndarray) -> None:
    """Lambert's fraction p/q for tanh(x/2), then the double-angle rule. It vectorises, and holds to 5e-7."""
    single = np.float32
    limit = single(10)
    for index in range(len(values)):
        x = values[index]
        half = (limit if x > limit else -limit if x < -limit else x) * single(0.5)
        square = half * half
        p = half * (single(135135) + square * (single(17325) + square * (single(378) + square)))
        q = single(135135) + square * (single(62370) + square * (single(3150) + square * single(28)))
        values[index] = single(2) * p * q / (p * p + q * q)


@kernel
def strongest_views(table: np.ndarray, rows: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """Equation 1, as sums of table rows.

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
            upcoming = table[rows[min(start + index + 1, len(rows) - 1)]]
            for view in range(len(sizes)):
                width = sizes[view] * filters
                shift = (widest - 1) // 2 - (sizes[view] - 1) // 2
                target, source = sums[view, (index + shift) * filters :], row[offset : offset + width]
                whole = width - width % _LANES
                _add_and_prefetch(target, source[:whole], upcoming[offset:])
                target, source = target[whole:], source[whole:]
                for position in range(len(source)):
                    target[position] += source[position]
                offset += width
        skipped = max(0, widest - 1 - start)  # sums centred before the first token
        if skipped < count:
            done = flat[(start + skipped - widest + 1) * filters : (start + count - widest + 1) * filters]
            for view in range(len(sizes)):
                source = sums[view, skipped * filters :]
                for position in range(len(done)):
                    done[position] = max(done[position], source[position]) if view else source[position]
            _tanh_in_place(done)
        for view in range(len(sizes)):
            target, source = sums[view], sums[view, count * filters :]
            for position in range(widest * filters):
                target[position] = source[position]
            target[widest * filters :] = 0


@kernel
def track_peaks(
    C: np.ndarray,
    panels: np.ndarray,
    log_normalisers: np.ndarray,
    start: int,
    apart: int,
    heights: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Keeps the tokens that add most to each label's logit, best first and at least `apart` from each other.

    `C` has the features of the tokens from `start` on. `panels` packs the labels' V and then their U.
    `log_normalisers` is empty unless attention is a softmax.
    """
    labels = len(heights)
    products = np.empty((_STRETCH, panels.shape[0] * panels.shape[2]), np.float32)
    best, best_at = np.empty(labels, np.float32), np.zeros(labels, np.int32)
    for first in range(0, len(C), _STRETCH):
        stretch = C[first : first + _STRETCH]
        multiply(stretch, panels, products)
        best[:] = 0
        for token in range(len(stretch)):
            weights, outputs, at = products[token], products[token, labels:], np.int32(start + first + token)
            for label in range(len(log_normalisers)):
                weights[label] = np.exp(weights[label] - log_normalisers[label])
            for label in range(labels):
                value, earlier = weights[label] * outputs[label], best[label]
                best_at[label] += (at - best_at[label]) & -np.int32(value > earlier)  # no branch, so it vectorises
                best[label] = max(value, earlier)
        for label in range(labels):
            if best[label] <= heights[label, -1]:
                continue
            slot = heights.shape[1] - 1
            for rank in range(slot):
                if heights[label, rank] > 0 and best_at[label] - positions[label, rank] < apart:
                    slot = rank
            if best[label] <= heights[label, slot]:
                continue
            while slot and heights[label, slot - 1] < best[label]:
                heights[label, slot], positions[label, slot] = heights[label, slot - 1], positions[label, slot - 1]
                slot -= 1
            heights[label, slot], positions[label, slot] = best[label], best_at[label]
