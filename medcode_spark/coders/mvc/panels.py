"""A matrix product for a right-hand side that is packed into panels of columns.

BLAS rounds a row differently by its place in the batch, so a rerun after a crash would store other
last digits than a clean run. Here every sum runs in one fixed order. Coding is also faster with it
than with BLAS: see docs/performance.md.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from medcode_spark.jit import kernel

# A tile of sums fills the vector registers: 24 of 32 with AVX-512, and 12 of 16 with AVX2.
ROWS = 6
WIDTH = 64 if binding.get_host_cpu_features().get("avx512f") else 16
_DEPTH = 512  # rows of a panel that stay in the cache together


def pack(columns: np.ndarray) -> np.ndarray:
    """(columns, depth) to (panels, depth, WIDTH), with zeros after the last column."""
    padded = np.zeros((-(-len(columns) // WIDTH) * WIDTH, columns.shape[1]), np.float32)
    padded[: len(columns)] = columns
    return np.ascontiguousarray(padded.reshape(-1, WIDTH, columns.shape[1]).transpose(0, 2, 1))


@intrinsic
def _add_tile(typing_context: Any, left: Any, panel: Any, out: Any) -> Any:
    """`out += left @ panel` for up to ROWS rows and WIDTH columns, in portable LLVM vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), WIDTH)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{WIDTH}f32"
        )
        left, panel, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        rows, depth = cgutils.unpack_tuple(builder, left.shape)

        def row_of(array: Any, index: Any, kind: Any) -> Any:
            offset = builder.mul(index, builder.extract_value(array.strides, 0))
            return builder.bitcast(cgutils.pointer_add(builder, array.data, offset), kind.as_pointer())

        # A short tile computes its first row again in the spare registers.
        indices = [
            builder.select(builder.icmp_signed("<", rows.type(row), rows), rows.type(row), rows.type(0))
            for row in range(ROWS)
        ]
        sources = [row_of(left, index, ir.FloatType()) for index in indices]
        targets = [row_of(out, index, vector) for index in indices]
        sums = [cgutils.alloca_once_value(builder, builder.load(target, align=4)) for target in targets]
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None)
        with cgutils.for_range(builder, depth) as loop:
            right = builder.load(row_of(panel, loop.index, vector), align=4)
            for source, total in zip(sources, sums, strict=True):
                value = builder.load(builder.gep(source, [loop.index]))
                lane = builder.insert_element(vector(None), value, ir.IntType(32)(0))
                spread = builder.shuffle_vector(lane, lane, first_lane)
                builder.store(builder.call(multiply_add, [spread, right, builder.load(total)]), total)
        for total, target in zip(sums, targets, strict=True):
            builder.store(builder.load(total), target, align=4)

    return types.void(left, panel, out), generate


@kernel
def multiply(left: np.ndarray, panels: np.ndarray, out: np.ndarray) -> None:
    """Sets `out`, of (rows, panels * WIDTH), to `left` times the packed matrix. All are float32 in C order."""
    out[:] = 0
    for start in range(0, left.shape[1], _DEPTH):
        stop = start + _DEPTH
        for panel in range(len(panels)):
            right, column = panels[panel, start:stop], panel * WIDTH
            for row in range(0, len(left), ROWS):
                _add_tile(left[row : row + ROWS, start:stop], right, out[row : row + ROWS, column:])
