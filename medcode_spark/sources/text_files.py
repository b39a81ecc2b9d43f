"""Opens a source's text files."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from medcode_spark.errors import InputError
from medcode_spark.storage import Location


@contextmanager
def open_text(file: Location, encoding: str = "utf-8-sig") -> Iterator[IO[str]]:
    """Line breaks are left as they are, because offsets point into the unmodified text."""
    compression = "gzip" if file.name.lower().endswith(".gz") else None
    try:
        with file.open("rt", compression=compression, encoding=encoding, newline="") as text:
            yield text
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (EOFError, zlib.error):
        raise InputError(f"{file} is truncated or damaged: its gzip data breaks off. Copy it again.") from None
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror or 'it is not intact gzip data'}.") from None


def read_text(file: Location) -> str:
    with open_text(file) as text:
        return text.read()
