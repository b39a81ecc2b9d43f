"""Fits the linker."""

from medcode_spark.fitting.linker.fit import fit

__all__ = ["fit"]
