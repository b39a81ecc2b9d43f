"""Lists of numbers as a sparse matrix, so that a sum over any set of cases is one product."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array


def incidence(rows: Sequence[Sequence[int] | np.ndarray] | np.ndarray, columns: int) -> csr_array:
    indices = np.concatenate([np.zeros(0), *rows]).astype(np.int32)
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return csr_array((np.ones(len(indices), np.float32), indices, starts), (len(rows), columns))
