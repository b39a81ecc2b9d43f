"""Which seven-character codes exist, and which body parts are the left and right of a pair."""

import re
from functools import cached_property

from medcode_spark.coders.builtin.procedures.books import ProcedureBooks
from medcode_spark.codes.titles import cms_titles

_SIDE = re.compile(r"\b(Right|Left|Bilateral) ?")
# The approaches that can stand in for one that a table lacks, nearest first.
_NEAREST_APPROACHES = {"0": "0X7384", "3": "3X7804", "4": "4803X7", "7": "78X034", "8": "847X30", "X": "X70384"}


class Tables:
    def __init__(self, books: ProcedureBooks) -> None:
        self._endings, self._new_titles, self._part_names = books["endings"], books["new_titles"], books["part_names"]

    def __contains__(self, code: str) -> bool:
        """It takes a whole code, or its first four characters."""
        return code[:4] in self._endings and (len(code) == 4 or code[4:] in self._endings[code[:4]].split())

    def title(self, code: str) -> str:
        return self._new_titles.get(code) or cms_titles("ICD10PCS")[code]

    def titles(self) -> dict[str, str]:
        codes = (start + ending for start, endings in self._endings.items() for ending in endings.split())
        return {code: self.title(code) for code in codes}

    def nearest(self, code: str) -> str | None:
        """The valid code that differs at most in its approach."""
        options = (code[:4] + approach + code[5:] for approach in _NEAREST_APPROACHES.get(code[4], code[4]))
        return next((option for option in options if option in self), None)

    def is_paired(self, code: str) -> bool:
        """Whether the code's body part is one side of a pair."""
        return code[0] == "0" and len(self._sides(code)) > 1 and "Bilateral" not in self._part_names[code[1] + code[3]]

    def on_side(self, code: str, side: str) -> list[str]:
        """`side` is Right, Left or Bilateral. Where the table has no bilateral value, each side is coded (B4.3)."""
        codes = {name: code[:3] + part + code[4:] for name, part in self._sides(code).items()}
        if side == "Bilateral" and codes.get(side, "") not in self:
            return [codes["Right"], codes["Left"]]
        return [codes[side]]

    def _sides(self, code: str) -> dict[str, str]:
        return self._pairs.get(code[1] + code[3], {})

    @cached_property
    def _pairs(self) -> dict[str, dict[str, str]]:
        """For each part that has a side, the character of each side."""
        by_name: dict[tuple[str, str], dict[str, str]] = {}
        pairs = {}
        for part, name in self._part_names.items():
            if side := _SIDE.search(name):
                pairs[part] = by_name.setdefault((part[0], _unsided(name)), {})
                pairs[part][side[1]] = part[1]
        return pairs


def _unsided(name: str) -> str:
    """The same for `Right Ovary` and `Bilateral Ovaries`."""
    return re.sub(r"(?:ies|[ei]s|s|y|e|ys)\b", "", _SIDE.sub("", name))
