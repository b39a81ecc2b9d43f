"""The English and Spanish phrases by which a note is read. They are data, in the text files beside this one.

A file is a series of blocks. `== name` opens a block, and each line under it holds phrases: `|` separates
alternatives, `( )` groups them, and `[ ]` marks what may be left out. So `no [new] (sign|signs) of` stands for four
phrases. Case and hyphens do not matter, a note may leave out accents, `0` stands for any number and `2000` for any
year. A line that starts with `#` is a comment.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib import resources

FOLDER = resources.files(__package__)
_SYNTAX = re.compile(r"[|()\[\]]|[^|()\[\]]+")


@cache
def blocks(file: str) -> dict[str, list[str]]:
    """The phrases of each block of a pattern file, in the file's order. Blocks of one name are joined."""
    found: dict[str, list[str]] = {}
    for line in (FOLDER / f"{file}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("=="):
            phrases = found.setdefault(line[2:].strip(), [])
        elif line and not line.startswith("#"):
            written = expand(line)
            phrases += written if line.isascii() else dict.fromkeys([*written, *map(_without_accents, written)])
    return found


@cache
def phrases(file: str, block: str) -> frozenset[str]:
    return frozenset(blocks(file)[block])


def expand(pattern: str) -> list[str]:
    """Every phrase that one line of a pattern file stands for."""
    return [" ".join(phrase.split()) for phrase in _alternatives(iter(_SYNTAX.findall(pattern)))]


def _alternatives(pieces: Iterator[str]) -> list[str]:
    finished, current = list[str](), [""]
    for piece in pieces:
        if piece in ")]":
            break
        if piece == "|":
            finished, current = finished + current, [""]
        else:
            endings = _alternatives(pieces) if piece in "([" else [piece]
            if piece == "[":
                endings.append("")
            current = [start + ending for start in current for ending in endings]
    return finished + current


def _without_accents(phrase: str) -> str:
    return unicodedata.normalize("NFD", phrase).encode("ascii", "ignore").decode()
