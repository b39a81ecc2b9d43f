"""Reads the tables of names, details and cues that lie beside this file."""

import re
from collections.abc import Iterator
from enum import StrEnum, auto
from functools import cache
from pathlib import Path
from typing import NamedTuple

_DEFINITION = re.compile(r"([A-Z_]+) = (.+)")


class Kind(StrEnum):
    MAJOR = auto()
    BEDSIDE = auto()
    """Ventilation, lines and the like, which come after any operation."""
    MINOR = auto()
    """Office care, unless a heading lists it as a procedure."""
    ROUTINE = auto()
    GENERAL = auto()
    """A root operation, which needs a body part."""


class Name(NamedTuple):
    kind: Kind
    codes: str
    """Templates with spaces between them, or the name of a function that builds the codes."""
    pattern: str
    condition: str = ""


class Detail(NamedTuple):
    codes: str
    change: str
    condition: str = ""


@cache
def words(pattern: str) -> re.Pattern[str]:
    """Whole words in any case. A space stands for any white space or hyphens, and an `-ectomy` for its plural too."""
    pattern = pattern.replace(" ?", r"[\s-]*").replace(" ", r"[\s-]+")
    pattern = re.sub(r"(tom|plast|biops|pex|scop)y\b", r"\1(?:y|ies)", pattern)
    return re.compile(rf"(?<!\w)(?:{pattern})(?!\w)", re.IGNORECASE)


@cache
def names() -> list[Name]:
    return [Name(Kind(kind), *others) for kind, *others in rows("names.tsv")]


@cache
def details() -> list[Detail]:
    return [Detail(*row) for row in rows("details.tsv")]


def rows(file: str) -> Iterator[list[str]]:
    """The cells of each row, with `{PLACE}` and the like spelled out."""
    for line in _lines(file):
        if not _DEFINITION.fullmatch(line):
            yield _spelled_out(line, file).split("\t")


def cues(pattern: str) -> re.Pattern[str]:
    """As `words`, for a pattern that uses the names in `cues.txt`, such as `{PLANNED}`."""
    return words(_spelled_out(pattern, "cues.txt"))


def cue(name: str) -> str:
    return _spelled_out(f"{{{name}}}", "cues.txt")


@cache
def _spelled_out(pattern: str, file: str) -> str:
    return re.sub(r"\{([A-Z_]+)\}", lambda name: f"(?:{'|'.join(_definitions(file)[name[1]])})", pattern)


@cache
def _definitions(file: str) -> dict[str, list[str]]:
    defined: dict[str, list[str]] = {}
    for definition in filter(None, map(_DEFINITION.fullmatch, _lines(file))):
        defined.setdefault(definition[1], []).append(definition[2])
    return defined


def _lines(file: str) -> list[str]:
    lines = Path(__file__).with_name(file).read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]
