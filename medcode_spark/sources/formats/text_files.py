"""Opens text files, plain or compressed, and keeps what is read of them within the limits."""

import io
import lzma
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import IO

from medcode_spark.errors import InputError
from medcode_spark.storage import Location

MAX_NOTE_CHARS = 100_000_000
MAX_LINE_CHARS = MAX_NOTE_CHARS + 1_000_000  # a note, and the other cells of its row
UTF_8 = "utf-8-sig"
BYTE_ORDER_MARK = "\ufeff"
_BLOCK_CHARS = 1 << 16
_COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "xz": "xz"}


class WrongEncoding(InputError):
    """A file's bytes are not text in the encoding that it was opened with."""

    def __init__(self, file: Location, encoding: str) -> None:
        name = "UTF-8" if encoding == UTF_8 else encoding
        super().__init__(f"{file} is not {name} text. Save it as {name}.")


def suffix_of(file: Location) -> str:
    """The suffix that names a file's format: `csv` for NOTES.CSV.gz."""
    _, *suffixes = file.name.lower().split(".")
    if suffixes and suffixes[-1] in _COMPRESSIONS:
        suffixes.pop()
    return suffixes[-1] if suffixes else ""


@contextmanager
def open_text(file: Location, encoding: str = UTF_8) -> Iterator[IO[str]]:
    """Line breaks are left as they are, because offsets point into the unmodified text."""
    compression = _COMPRESSIONS.get(file.name.lower().rpartition(".")[2])
    try:
        with file.open("rt", compression=compression, encoding=encoding, newline="") as text:
            yield text
    except UnicodeError:
        raise WrongEncoding(file, encoding) from None
    except (EOFError, zlib.error, lzma.LZMAError):
        raise InputError(f"{file} is truncated or damaged: its {compression} data breaks off. Copy it again.") from None
    except OSError as error:
        raise InputError(
            f"{file} cannot be read: {error.strerror or f'it is not intact {compression} data'}."
        ) from None


def read_lines(file: Location, encoding: str = UTF_8) -> Generator[str, None, None]:
    """Each line with its line break. One past the limit is refused before the rest of it is read."""
    with open_text(file, encoding) as text:
        block, count = text.read(_BLOCK_CHARS).removeprefix(BYTE_ORDER_MARK), 0
        if "\0" in block[:2]:  # UTF-16 without a byte-order mark decodes as UTF-8, with a NUL beside each letter
            raise WrongEncoding(file, encoding)
        while block:  # twice as fast as asking for each line
            lines = io.StringIO(block, newline="").readlines()
            rest = "" if block.endswith("\n") else text.readline(MAX_LINE_CHARS)
            if len(rest) == MAX_LINE_CHARS:
                raise InputError(f"{file}, line {count + len(lines)}: {_too_long('line')}")
            if block.endswith("\r") and rest not in ("", "\n"):
                lines.append(rest)
            else:
                lines[-1] += rest
            yield from lines
            block, count = text.read(_BLOCK_CHARS), count + len(lines)


def read_text(file: Location) -> str:
    """A whole file that holds one note."""
    with open_text(file) as content:
        text = content.read(MAX_NOTE_CHARS + 1)
    if len(text) > MAX_NOTE_CHARS:
        raise InputError(f"{file}: {_too_long('text')}")
    return text


def _too_long(what: str) -> str:
    return f"the {what} is longer than the limit of {MAX_NOTE_CHARS:,} characters."
