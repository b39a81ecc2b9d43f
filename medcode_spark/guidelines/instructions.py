"""The tabular list's `code first`, `use additional code` and `code also` notes."""

from functools import cache, lru_cache
from pathlib import Path

from medcode_spark.codes import tabular
from medcode_spark.codes.cache import cached
from medcode_spark.codes.ranges import Range, place_of
from medcode_spark.guidelines.tables import ICD10CM

CODE_FIRST, USE_ADDITIONAL = "code first", "use additional code"


def note_between(holder: str, other: str) -> str | None:
    """The kind of note, at a code or above it, that asks for the other code."""
    place = place_of(ICD10CM, other)
    return next((kind for kind, target in _notes_over(holder) if target.holds(place)), None)


def goes_before(first: str, second: str) -> bool:
    return note_between(second, first) == CODE_FIRST or note_between(first, second) == USE_ADDITIONAL


@lru_cache(maxsize=1 << 14)
def _notes_over(code: str) -> list[tuple[str, Range]]:
    place = place_of(ICD10CM, code)
    notes = _notes().get(code[0], ())
    return [(kind, Range(*one)) for holder, kind, targets in notes if Range(*holder).holds(place) for one in targets]


@cache
def _notes() -> dict[str, list[tuple[Range, str, tuple[Range, ...]]]]:
    """By each letter that the codes under a note can start with."""

    def build() -> dict[str, list[tuple[Range, str, tuple[Range, ...]]]]:
        found: dict[str, list[tuple[Range, str, tuple[Range, ...]]]] = {}
        for holder, kind, _, targets in tabular.instructions(tabular.built_in()):
            for letter in map(chr, range(ord(holder.first[0]), ord(holder.last[0]) + 1)) if targets else ():
                found.setdefault(letter, []).append((holder, kind, targets))
        return found

    return cached("instructions", [*tabular.sources(), Path(__file__)], build)
