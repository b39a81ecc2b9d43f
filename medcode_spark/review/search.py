"""Finds a code by its start, or by words of its title or of the code book's other names for it."""

import heapq
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from medcode_spark.codes.catalogue import catalogue
from medcode_spark.records import Code
from medcode_spark.review.records import ShownCode

_MOST_SHOWN = 12
# The parts of a title that mark the code to use when nothing more is known, as in "Pneumonia, organism unspecified".
_DEFAULT_WORDING = re.compile(
    r"(?<=,)[^,]*\b(?:unspecified|not stated)\b[^,]*|\bwithout\b[^,]*|\bunspecified\b|\bnos\b"
)


@dataclass(frozen=True)
class Found:
    codes: list[ShownCode]
    """The best matches, best first."""
    total: int


class Titles:
    """The codes that a reviewer may decide on: the public lists', the lakehouse's and the models'."""

    def __init__(self, titles: Mapping[Code, str | None], uses: Mapping[Code, int]) -> None:
        """`titles` has the lakehouse's and the models' codes, and `uses` how often each code has been billed."""
        self._titles, self._uses = titles, uses
        self._names = cache(self._read_names)

    def __contains__(self, code: object) -> bool:
        return isinstance(code, Code) and (code in self._titles or code in catalogue(code.system))

    def __getitem__(self, code: Code) -> str | None:
        return self._titles.get(code) or ((entry := catalogue(code.system).get(code)) and entry.title) or None

    def describe(self, code: Code) -> ShownCode:
        """The code with its title, marked if it is a heading."""
        return ShownCode(system=code.system, code=code.code, title=self[code], heading=self._is_heading(code))

    def search(self, text: str, systems: Collection[str]) -> Found:
        """The exact code comes first, then the codes that start so, and then those whose names have all the words.

        Within each kind, billable codes come first, then the most often billed, and then the least specific.
        """
        matches = [match for system in systems for match in self._matches(text, system)] if text.strip() else []
        best = heapq.nsmallest(_MOST_SHOWN, matches)
        return Found([self.describe(code) for _, code in best], len(matches))

    def _matches(self, text: str, system: str) -> Iterator[tuple[tuple[int, bool, int, int], Code]]:
        words, typed = re.findall(r"\w+", text.lower()), text.strip().upper()
        for code, names in self._names(system).items():
            # A dot tells ICD-9's procedure 96.71 from its diagnosis 967.1.
            spelling = code.code if "." in typed else code.code.replace(".", "")
            if spelling.startswith(typed):
                kind, detail = int(spelling != typed), len(spelling)
            elif words and words[0] in names and (details := _details(names, words)):
                kind, detail = 2, min(details)
            else:
                continue
            yield (kind, self._is_heading(code), -self._uses.get(code, 0), detail), code

    def _is_heading(self, code: Code) -> bool:
        entry = catalogue(code.system).get(code)
        return entry is not None and not entry.billable

    def _read_names(self, system: str) -> dict[Code, str]:
        """Each code's title and other names in lower case, a line each."""
        listed = catalogue(system)
        codes = {*listed, *(code for code in self._titles if code.system == system)}
        return {
            code: "\n".join([self[code] or "", *(listed[code].synonyms if code in listed else ())]).lower()
            for code in codes
        }


def _details(names: str, words: Sequence[str]) -> list[int]:
    """For each name that has all the words, its length without the wording of a default."""
    counts = []
    for name in names.splitlines():
        if all(word in name for word in words):
            specific = _DEFAULT_WORDING.sub("", name)
            # "Asthma without pneumonia" is no default for pneumonia.
            counts.append(len(re.findall(r"\w", specific if all(word in specific for word in words) else name)))
    return counts
