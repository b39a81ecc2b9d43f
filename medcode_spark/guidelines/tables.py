"""The rules' tables: text files in `data`, whose cells list ICD-10-CM codes and ranges such as `I10-I13 I50`."""

from functools import cache, lru_cache
from importlib import resources

from medcode_spark.codes.ranges import Range, place_of

ICD10CM = "ICD10CM"


class CodeSet:
    """A code stands for all those below it. One with `!` before it is an exception."""

    def __init__(self, text: str) -> None:
        listed = text.split()
        self._held = [Range.of(ICD10CM, *one.split("-")) for one in listed if one[0] != "!"]
        self._excepted = [Range.of(ICD10CM, *one[1:].split("-")) for one in listed if one[0] == "!"]
        self._holds = lru_cache(maxsize=4096)(self._search)

    def __contains__(self, code: str) -> bool:
        return self._holds(code)

    def _search(self, code: str) -> bool:
        place = place_of(ICD10CM, code)
        return any(one.holds(place) for one in self._held) and not any(one.holds(place) for one in self._excepted)


@cache
def rows(table: str) -> list[list[str]]:
    text = resources.files(__package__).joinpath("data", f"{table}.txt").read_text("utf-8")
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [[cell.strip() for cell in line.split("|")] for line in lines if line]


@cache
def codes_in(cell: str) -> CodeSet:
    return CodeSet(cell)


@cache
def code_set(name: str) -> CodeSet:
    return CodeSet(" ".join(codes for label, codes in rows("code_sets") if label == name))


@lru_cache(maxsize=1 << 15)
def rows_for(table: str, code: str) -> tuple[list[str], ...]:
    """The other cells of each row whose first cell holds this code."""
    return tuple(row[1:] for row in rows(table) if code in codes_in(row[0]))
