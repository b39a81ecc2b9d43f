"""Moved to `formats.cells`."""

from medcode_spark.sources.formats.cells import BadCell, Cells

__all__ = ["BadCell", "Cells"]
