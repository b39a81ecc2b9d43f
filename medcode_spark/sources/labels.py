"""Tells a code from text that only has a code's shape: "Asthma" has that of the ICD-10-CM code AST.HMA."""

import re
from functools import lru_cache

from medcode_spark.codes.titles import cms_titles
from medcode_spark.codes.validity import ever_valid, is_icd
from medcode_spark.records import Code
from medcode_spark.sources.formats.cells import BadCell, Cells

_SUBDIVISION = re.compile(r"[A-EXZ]?[\dX]*[A-Z]{0,2}")
_DOTTED_DIGITS = re.compile(r"[A-Z]\d\d\.\d+[A-Z]?", re.IGNORECASE)
_REMEMBERED = 1 << 17


@lru_cache(_REMEMBERED)
def is_listed(code: Code) -> bool:
    """Whether some year's edition of an ICD system has the code, or has it as a heading."""
    return code.code.replace(".", "") in cms_titles(code.system) or ever_valid(code)


@lru_cache(_REMEMBERED)
def is_code(code: Code, written: str) -> bool:
    """Whether a value of its system's form is a code. One that no edition lists may be newer than our lists."""
    if is_icd(code.system) and not code.code.strip("0."):  # a claim's filler for an empty field
        return False
    if code.system == "ICD10CM":
        category, _, subdivision = code.code.partition(".")
        in_known_category = _SUBDIVISION.fullmatch(subdivision) and is_listed(Code(code.system, category))
        return bool(in_known_category or _DOTTED_DIGITS.fullmatch(written)) or is_listed(code)
    if code.system == "ICD10PCS":
        # Digits alone are more likely SNOMED or CPT. New technology, section X, gains tables each year.
        could_be_new = not code.code.isdigit() and not code.code.isalpha() and not {"I", "O"} & set(code.code)
        in_table = is_listed(Code(code.system, code.code[:3])) or (code.code[0] == "X" and len(code.code) == 7)
        return (could_be_new and in_table) or is_listed(code)
    return True  # no word has the form of an ICD-9 code, and only its owner knows the codes of another system


def label_in(cells: Cells, column: str, system: str, *, trusted: bool = False) -> Code | None:
    """The code in a cell that must hold one of `system`, if it holds anything.

    A `trusted` source may have codes in no category that we know, but even there a word is refused.
    """
    if (code := cells.code(column, system)) is None or is_code(code, cells.raw(column).strip()):
        return code
    if trusted and any(map(str.isdigit, code.code[:3])):
        return code
    raise BadCell(
        f"{column.upper()} is not an {system} code, though it has the form of one. Check the column and its system. "
        "For a code in a category that is newer than our lists, set `codes_as_written: true` in a mapping"
    )
