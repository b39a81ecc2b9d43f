"""One row of a table, the reading of its ids, numbers, times and codes, and the parsing of many rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar

from medcode_spark.codes.systems import parse_code
from medcode_spark.errors import InputError
from medcode_spark.records import Code
from medcode_spark.sources.formats.dates import BadDate, DateStyle, parse_time

Value = TypeVar("Value")
Parsed = Iterator[tuple[int | None, Value | None]]
"""Each row's line, where its format has lines, and its value, which is None for a blank row."""

_ID = re.compile(r"(\d+)\.0+|((?!\d(?:[.,]\d+)?E\+|\d\.\d+E\d+$|\d{1,3}(?:,\d{3})+$)\S{1,200})", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"(\d{1,9})([.,]0{1,2}|\.0+)?")
NULL_WORDS = frozenset(
    ["NULL", "null", "Null", "(null)", "[NULL]", "<null>", "<NULL>", "\\N", "#N/A", "nan", "NaN", "NaT", "<NA>"]
)
"""How databases and pandas write a missing value. No clinician writes these."""
# As an id, any of these would join strangers' notes into one encounter. R writes NA, and SAS a full stop.
MISSING = NULL_WORDS | {"", "NA", "N/A", "n/a", "None", ".", "inf", "Infinity"}
_ANY_STYLE = DateStyle()


class BadCell(Exception):
    """Says what is wrong with a cell without quoting it: a shifted column could hold note text."""


class Cells:
    """One row, by lower-case column name. A column that the table lacks, or None, reads as an empty cell."""

    __slots__ = ("_positions", "_values")

    def __init__(self, positions: dict[str, int], values: list[str]) -> None:
        self._positions, self._values = positions, values

    def raw(self, column: str | None) -> str:
        return self._values[self._positions[column]] if column in self._positions else ""

    def text(self, column: str | None) -> str | None:
        return None if (text := self.raw(column).strip()) in MISSING else text

    def keyword(self, column: str | None) -> str:
        """As a mapping would spell it, whatever case or type the table has: `10.0` is `10`."""
        text = (self.text(column) or "").lower()
        whole, dot, fraction = text.partition(".")
        return whole if dot and whole.isdigit() and not fraction.strip("0") else text

    def optional_id(self, column: str | None) -> str | None:
        """`7.0` is how pandas writes the id 7 in a column that has gaps."""
        if column is None or (text := self.text(column)) is None:
            return None
        if not (match := _ID.fullmatch(text)):
            raise BadCell(f"{column.upper()} is not an id: it has spaces or commas, or a spreadsheet rounded it")
        return match[1] or match[2]

    def id(self, column: str) -> str:
        if (value := self.optional_id(column)) is None:
            raise BadCell(f"{column.upper()} is empty")
        return value

    def number(self, column: str | None) -> int | None:
        if column is None or (text := self.text(column)) is None:
            return None
        if not (match := _WHOLE_NUMBER.fullmatch(text)):
            raise BadCell(f"{column.upper()} is not a whole number")
        return int(match[1])

    def time(self, column: str, style: DateStyle = _ANY_STYLE) -> datetime | None:
        """The clock's time as it is written, to the second, whatever zone follows it."""
        time = self._time(column, style)
        return clock_time(time) if time and (time.tzinfo or time.microsecond) else time

    def instant(self, column: str, style: DateStyle = _ANY_STYLE) -> datetime | None:
        """A time that is to be compared with others, so its zone and its fraction of a second count."""
        time = self._time(column, style)
        return time and in_utc(time)

    def code(self, column: str, system: str) -> Code | None:
        """Checks the code's form alone."""
        if (text := self.text(column)) is None:
            return None
        if (code := parse_code(system, text)) is None:
            numeric = re.fullmatch(r"[\d.,]+(E\+\d+)?", text)
            hint = "; a spreadsheet may have made it a number and dropped its leading zeros" if numeric else ""
            raise BadCell(f"{column.upper()} is not in the form of an {system} code{hint}")
        return code

    def _time(self, column: str, style: DateStyle) -> datetime | None:
        try:
            return parse_time(text, style) if (text := self.text(column)) else None
        except BadDate as error:
            raise BadCell(f"{column.upper()} {error}") from None


def clock_time(time: datetime) -> datetime:
    return time.replace(tzinfo=None, microsecond=0)


def in_utc(time: datetime) -> datetime:
    """A time without a zone stays as it is, as does .NET's "never", the first day of the year 1."""
    convertible = time.tzinfo and datetime.min.year < time.year < datetime.max.year
    return (time.astimezone(UTC) if convertible else time).replace(tzinfo=None)


@dataclass(frozen=True)
class RowParser(Generic[Value]):
    """Which columns to read from a table, by their lower-case names, and what to make of each row."""

    required: Sequence[str]
    convert: Callable[[Cells], Value]
    optional: Sequence[str] = ()
    ids: Sequence[str] = ()
    """The columns that hold ids, by which a row is told from a line of a note."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.required, *self.optional]))

    def missing_from(self, header: Sequence[str]) -> list[str]:
        return [column for column in self.required if column not in header]

    def parse(
        self, file: object, header: Sequence[str], rows: Iterable[tuple[int | None, list[str]]], advice: str = ""
    ) -> Parsed[Value]:
        """Raises `InputError` at the first bad row. `advice` ends the message about a row of the wrong width."""
        if repeated := {name for name in header if name and header.count(name) > 1}:
            raise InputError(f"{file} has two columns named {min(repeated).upper()}. Remove one.")
        positions = {name: position for position, name in enumerate(header)}
        for line, values in rows:
            try:
                if not any(map(str.strip, values)):
                    value = None
                elif len(values) != len(header):
                    raise BadCell(
                        f"the row has {len(values)} fields, not {len(header)}: it is malformed or truncated{advice}"
                    )
                else:
                    value = self.convert(Cells(positions, values))
            except BadCell as error:
                raise InputError(f"{located(file, line)}: {error}.") from None
            yield line, value


def values_of(rows: Parsed[Value]) -> Iterator[Value]:
    """The values of the rows that are not blank."""
    return (value for _, value in rows if value is not None)


def column_names(header: Iterable[str]) -> list[str]:
    return [name.strip().lower() for name in header]


def located(file: object, line: int | None) -> str:
    return f"{file}, line {line}" if line else f"a row of {file}"
