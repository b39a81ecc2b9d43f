"""Errors that a user can act on. A message gives the cause and the fix, and never quotes a note."""

import re

# As the system, Java, Arrow, SQLite and Windows say it.
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded|disk is full|not enough space on the disk")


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
    if _is_disk_full(error):
        place = getattr(error, "filename", None)
        disk = f"The disk of {place}" if place else "The disk of the lakehouse, the output or the temporary folder"
        return f"{disk} is full (no space left). Free some space and run the command again"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    text = str(error)
    if "OutOfMemory" in text or "OutOfMemory" in type(error).__name__:
        return "out of memory"
    condition = re.search(r"(?:^|Exception: )\[([A-Z]+_[A-Z_.]+)\]", text)  # Spark's name for the error
    return f"{type(error).__name__} {condition[1]}" if condition else type(error).__name__


def _is_disk_full(error: BaseException) -> bool:
    """Spark and PyTorch wrap the system's error in their own, or fail again while they clean up after it."""
    causes: list[BaseException] = []
    cause: BaseException | None = error
    while cause and cause not in causes:
        causes.append(cause)
        cause = cause.__cause__ or cause.__context__
    return any(_DISK_FULL.search(str(cause)) for cause in causes)
