"""The one tokenizer, for training and for coding.

A token is a run of letters and digits, in lower case and without accents. Scanning makes no Python
object for a token: it gives offsets and a 64-bit hash, which the vocabulary turns into an id.
"""

import sys
import unicodedata
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from medcode_spark.jit import kernel
from medcode_spark.settings import Settings

_SEPARATOR, _ACCENT = 0, 1
_ACCENTS = range(0x300, 0x370)
_SHORT_NUMBER_DIGITS = 2


class Scan(NamedTuple):
    starts: np.ndarray
    ends: np.ndarray
    hashes: np.ndarray


class Tokenizer(Settings):
    numbers: Literal["short", "drop"] = "short"
    """`drop` is the paper's rule, under which type 1 and type 2 diabetes read the same."""

    def scan(self, text: str) -> Scan:
        return _scan_text(text, _SHORT_NUMBER_DIGITS if self.numbers == "short" else 0)

    def word_counts(self, text: str) -> dict[str, int]:
        scan = self.scan(text)
        _, first, counts = np.unique(scan.hashes, return_index=True, return_counts=True)
        return dict(zip(_spell(text, scan.starts[first], scan.ends[first]), counts.tolist(), strict=True))

    def words(self, text: str) -> list[str]:
        scan = self.scan(text)
        return _spell(text, scan.starts, scan.ends)


def hash_words(words: list[str]) -> np.ndarray:
    """The hashes that scanning gives these words."""
    hashes = _scan_text(" ".join(words), sys.maxsize).hashes
    if len(hashes) != len(words):
        raise ValueError("every vocabulary entry must be exactly one token")
    return hashes


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _scan_text(text: str, max_digits: int) -> Scan:
    return Scan(*_scan(_code_points(text), _folding(), max_digits))


def _spell(text: str, starts: np.ndarray, ends: np.ndarray) -> list[str]:
    folded = _folding()[_code_points(text)].tobytes().decode("utf-32-le")
    pairs = zip(starts.tolist(), ends.tolist(), strict=True)
    return [folded[start:end].replace(chr(_ACCENT), "") for start, end in pairs]


@cache
def _folding() -> np.ndarray:
    """For each code point: its folded form, `_SEPARATOR` or `_ACCENT`."""
    points = np.arange(sys.maxunicode + 1, dtype=np.uint32)
    table = np.where(np.char.isalnum(points.view("U1")), points, np.uint32(_SEPARATOR))
    for point in np.flatnonzero(table[:0x10000]).tolist():
        base, *marks = list(unicodedata.normalize("NFD", chr(point)))
        plain = base if all(ord(mark) in _ACCENTS for mark in marks) else chr(point)
        table[point] = ord(plain.lower()[0])
    for point in range(_ACCENTS.stop, 0x2000):  # vowel signs, which belong to their word
        if unicodedata.category(chr(point)).startswith("M"):
            table[point] = point
    table[_ACCENTS] = _ACCENT
    return table


@kernel
def _scan(points: np.ndarray, folding: np.ndarray, max_digits: int) -> tuple[np.ndarray, ...]:
    most = len(points) // 2 + 1
    starts, ends, hashes = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most, np.uint64)
    count = position = 0
    while position < len(points):
        if folding[points[position]] <= _ACCENT:
            position += 1
            continue
        start, digits, is_number = position, 0, True
        value = np.uint64(0xCBF29CE484222325)  # FNV-1a over code points
        while position < len(points):
            folded = folding[points[position]]
            if folded == _SEPARATOR:
                break
            if folded != _ACCENT:
                value = (value ^ np.uint64(folded)) * np.uint64(0x100000001B3)
                is_number &= 48 <= folded <= 57
                digits += 1
            position += 1
        if not is_number or digits <= max_digits:
            starts[count], ends[count], hashes[count] = start, position, value
            count += 1
    return starts[:count].copy(), ends[:count].copy(), hashes[:count].copy()
