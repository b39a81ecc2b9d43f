"""One row of a source's table, and the reading of its ids, numbers, times and codes."""

import re
import warnings
from datetime import datetime
from functools import lru_cache
from typing import Literal

import dateutil.parser

from medcode_spark.codes.systems import parse_code
from medcode_spark.records import Code

DateOrder = Literal["dmy", "mdy"]
_ID = re.compile(r"(\d+)\.0+|((?!\d(?:\.\d+)?E\+)\S{1,200})", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T](\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?)?Z?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b,?(.*)")
_SHORT_YEAR = re.compile(r"\d\d?[-/. ]\w+[-/. ]\d\d?(?!\d)")
_FULL_YEAR = re.compile(r"(?<![\d:.+])\d{4}(?!\d)|^\d{8}")
# How databases, R and pandas write a missing value. As an id, it would join strangers' notes into one encounter.
_MISSING = frozenset(["", "NULL", "null", "\\N", "NA", "N/A", "#N/A", "nan", "NaN", "NaT", "None"])


class BadCell(Exception):
    """Says what is wrong with a cell without quoting it: a shifted column could hold note text."""


class AmbiguousDate(BadCell):
    pass


class Cells:
    """One row, by lower-case column name."""

    __slots__ = ("_positions", "_values")

    def __init__(self, positions: dict[str, int], values: list[str]) -> None:
        self._positions, self._values = positions, values

    def raw(self, column: str | None) -> str:
        return self._values[self._positions[column]] if column in self._positions else ""

    def text(self, column: str | None) -> str | None:
        return None if (text := self.raw(column).strip()) in _MISSING else text

    def optional_id(self, column: str | None) -> str | None:
        """`7.0` is how pandas writes the id 7 in a column that has gaps."""
        if column is None or (text := self.text(column)) is None:
            return None
        if not (match := _ID.fullmatch(text)):
            raise BadCell(f"{column.upper()} is not an id: it has spaces, or a spreadsheet rounded it")
        return match[1] or match[2]

    def id(self, column: str) -> str:
        if (value := self.optional_id(column)) is None:
            raise BadCell(f"{column.upper()} is empty")
        return value

    def number(self, column: str | None) -> int | None:
        if column is None or (text := self.text(column)) is None:
            return None
        if not (match := re.fullmatch(r"(\d{1,9})([.,]0{1,2}|\.0+)?", text)):
            raise BadCell(f"{column.upper()} is not a whole number")
        return int(match[1])

    def time(self, column: str, order: DateOrder | None = None) -> datetime | None:
        """The clock's time as it is written, whatever zone follows it."""
        if (text := self.text(column)) is None:
            return None
        try:
            if match := _YEAR_FIRST.fullmatch(text):
                year, month, day, hour, minute, second = (int(part) for part in match.groups("0"))
                return datetime(year, month, day, hour, minute, second)
            return _spelt_otherwise(text, order)
        except BadCell as error:
            raise type(error)(f"{column.upper()} is not written as YYYY-MM-DD, and {error}") from None
        except (ValueError, OverflowError):
            raise BadCell(
                f"{column.upper()} is not a date on the calendar" + f" in the order {order}" * bool(order)
            ) from None

    def code(self, column: str, system: str) -> Code | None:
        if (text := self.text(column)) is None:
            return None
        if (code := parse_code(system, text)) is None:
            numeric = re.fullmatch(r"[\d.,]+(E\+\d+)?", text)
            hint = "; a spreadsheet may have made it a number and dropped its leading zeros" if numeric else ""
            raise BadCell(f"{column.upper()} is not in the form of an {system} code{hint}")
        return code


@lru_cache(maxsize=4096)
def _spelt_otherwise(text: str, order: DateOrder | None) -> datetime:
    if match := _YEAR_LAST.fullmatch(text):
        first, second = int(match[1]), int(match[2])
        if order is None and first != second and max(first, second) <= 12:
            raise AmbiguousDate("its day and month could be either way round")
        day, month = (first, second) if order == "dmy" or (order is None and first > 12) else (second, first)
        text = f"{datetime(int(match[3]), month, day):%Y-%m-%d}{match[4]}"
    if len(text) > 60 or _SHORT_YEAR.match(text) or not _FULL_YEAR.search(text):
        raise BadCell("has no year of four digits: it is cut short, a spreadsheet's day number, or no date")
    with warnings.catch_warnings(action="ignore"):  # about a zone's name, which is not used
        defaults = datetime(2001, 1, 1), datetime(2002, 3, 3)
        one, other = (dateutil.parser.parse(text, default=default) for default in defaults)
    if one.date() != other.date():
        raise BadCell("lacks its day or its month")
    return one.replace(tzinfo=None, microsecond=0)
