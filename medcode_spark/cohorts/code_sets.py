"""From a rule's patterns and lists to the codes that it stands for."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from medcode_spark.codes.catalogue import catalogue
from medcode_spark.codes.charlson import CHARLSON
from medcode_spark.codes.ranges import Range, place_of
from medcode_spark.codes.systems import DIAGNOSIS_SYSTEMS, PROCEDURE_SYSTEMS, parse_code
from medcode_spark.cohorts.code_files import read_patterns, read_phecodes
from medcode_spark.cohorts.definition import Definition, Entry
from medcode_spark.errors import InputError
from medcode_spark.records import Code
from medcode_spark.storage import Location

_MOST_PROBLEMS = 10
_DASH = re.compile(r"\s*[-\u2010-\u2015]\s*")


class CodeSet(NamedTuple):
    codes: frozenset[Code]
    label: str
    """The entry's first few patterns, for the attrition table."""

    @property
    def systems(self) -> set[str]:
        return {code.system for code in self.codes}


class CodeBook:
    """Every code that is known: the public lists' and the lakehouse's own."""

    def __init__(self, billed: Collection[Code], others: Iterable[Code] = ()) -> None:
        self.billed, self._own = frozenset(billed), {*billed, *others}
        self._sorted = cache(self._sort)

    def __contains__(self, code: Code) -> bool:
        return code in self._own or code in catalogue(code.system)

    def within(self, system: str, span: Range) -> set[Code]:
        """The known codes in a range."""
        places = self._sorted(system)
        rest = (places[at] for at in range(bisect_left(places, (span.first,)), len(places)))
        return {code for _, code in takewhile(lambda pair: span.holds(pair[0]), rest)}

    def matching(self, system: str, pattern: str) -> set[Code]:
        """The known codes that fit an exact code, a prefix that ends in `*`, or a range."""
        if (code := parse_code(system, pattern)) and (code in self or self._below(code)):
            return {code}
        first, *last = ends = [end.removesuffix("*").removesuffix(".") for end in _DASH.split(pattern.strip().upper())]
        # An end that is not spelt as a code, such as 42.8 or the 38 of 038, would select other diseases.
        spelt = all(parse_code(system, end) for end in ends)
        is_prefix = not last and first and pattern.strip().endswith("*") and (spelt or "." not in first)
        if is_prefix or (len(last) == 1 and spelt):
            return self.within(system, Range.of(system, *ends))
        return set()

    def is_bare_category(self, code: Code, chosen: Collection[Code]) -> bool:
        """True for a heading that is never billed, where none of the codes below it is chosen."""
        entry, below = catalogue(code.system).get(code), self._below(code)
        return bool(below) and code not in self.billed and not (entry and entry.billable) and below.isdisjoint(chosen)

    def _below(self, code: Code) -> set[Code]:
        is_icd = code.system in (*DIAGNOSIS_SYSTEMS, *PROCEDURE_SYSTEMS)
        return self.within(code.system, Range.of(*code)) - {code} if is_icd else set()

    def _sort(self, system: str) -> list[tuple[str, Code]]:
        codes = {*catalogue(system), *(code for code in self._own if code.system == system)}
        return sorted((place_of(*code), code) for code in codes)


def code_sets(definition: Definition, folder: Location, book: CodeBook) -> list[CodeSet]:
    """The codes of each rule, with files read from `folder`. All mistakes are reported at once."""
    wanted = {phecode for rule in definition.rules for phecode in rule.entry.phecodes}
    phecodes = read_phecodes(map(folder.resolve, definition.phecode_map), wanted)
    sets, problems = [], []
    for rule in definition.rules:
        entry = rule.entry
        patterns = [(system, pattern) for system, own in entry.codes.items() for pattern in own]
        patterns += read_patterns(folder.resolve(entry.file), entry.system) if entry.file else []
        found = {f"{system} {pattern[:40]}": book.matching(system, pattern) for system, pattern in patterns}
        found |= {f"PheCode {one}": set(filter(book.__contains__, phecodes[one])) for one in entry.phecodes}
        chosen = frozenset().union(*found.values(), *_charlson(entry, book))
        problems += [f"{rule.name}: {name} matches no known code" for name, codes in found.items() if not codes]
        problems += [
            f"{rule.name}: {code.system} {code.code} is a category, which is never billed. Write {code.code}*"
            for code in (parse_code(*pair) for pair in patterns)
            if code and code in chosen and book.is_bare_category(code, chosen)
        ]
        sets.append(CodeSet(chosen, _label(entry)))
    if problems:
        more = f"; and {len(problems) - _MOST_PROBLEMS} more" if len(problems) > _MOST_PROBLEMS else ""
        raise InputError(f"Bad cohort: {'; '.join(problems[:_MOST_PROBLEMS])}{more}.")
    return sets


def _charlson(entry: Entry, book: CodeBook) -> Iterator[set[Code]]:
    for name in entry.charlson:
        yield from (book.within(system, span) for system, spans in CHARLSON[name].items() for span in spans)


def _label(entry: Entry) -> str:
    parts = [pattern for own in entry.codes.values() for pattern in own]
    parts += [*filter(None, [entry.file]), *entry.charlson, *(f"PheCode {one}" for one in entry.phecodes)]
    return ", ".join(parts if len(parts) <= 4 else [*parts[:4], "..."])
