"""Errors that a user can act on. A message gives the cause and the fix, and never quotes a note."""

import re


class MedcodeError(Exception):
    """A mistake in the input, the settings or the set-up."""


class InputError(MedcodeError):
    """A source file is missing or cannot be read as it stands."""


class ModelError(MedcodeError):
    """A model is missing, damaged or of an unknown format."""


def describe(error: BaseException) -> str:
    """One line that is safe to show. Another library's message could quote a note, so only its kind is given."""
    if isinstance(error, MedcodeError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    text = str(error)
    if "OutOfMemory" in text or "OutOfMemory" in type(error).__name__:
        return "out of memory"
    condition = re.search(r"(?:^|Exception: )\[([A-Z]+_[A-Z_.]+)\]", text)  # Spark's name for the error
    return f"{type(error).__name__} {condition[1]}" if condition else type(error).__name__
