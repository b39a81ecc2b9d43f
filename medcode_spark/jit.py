"""Compiles the few inner loops that numpy cannot express."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no writable cache, as when Spark ships the package as a wheel
        return numba.njit(**options)(function)
