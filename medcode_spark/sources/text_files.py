"""Moved to `formats.text_files`."""

from medcode_spark.sources.formats.text_files import open_text, read_text

__all__ = ["open_text", "read_text"]
