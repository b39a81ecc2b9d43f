"""Dates and times as databases, statistics packages and people spell them."""

import re
import warnings
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple

import dateutil.parser

DateOrder = Literal["dmy", "mdy"]

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d|$)")
_SAS = re.compile(r"^(\d\d?)([a-z]{3})(\d{4}|\d\d)(?::|$)", re.IGNORECASE)  # 03APR2024:13:05:00
_DOTTED_CLOCK = re.compile(r"(?<=\d)[ -](\d\d?)\.(\d\d)\.(\d\d)(?!\d)")  # Oracle's 01.05.00 PM, and Db2's
_YEAR_FIRST = re.compile(r"(?<![\d:.+/-])(?:\d{4}([-/. ])\d\d?\1\d\d?(?![\d:])|(?:1[89]|2\d)\d\d(?:0\d|1[0-2])\d\d)")
_YEAR_LAST = re.compile(r"(?<![\d:/.-])(\d\d?)[-/.\s]+(\d\d?)[-/.,\s]+(\d{4})(?!\d)|^(\d\d)(\d\d)((?:19|20)\d\d)(?!\d)")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_SHORT_YEAR = re.compile(r"(?<![\d:])\d\d?([-/. ])(?:\d\d?|[a-z]+)\1\d\d?(?![\d:])", re.IGNORECASE)
_FULL_YEAR = re.compile(r"(?<![\d:+])\d{4}(?!\d)|^\d{8}")
_LONGEST = 60
_SET = "In a mapping for `ingest table`, set"


class DateStyle(NamedTuple):
    """What a mapping says of its dates. `formats` are patterns for `strptime`."""

    order: DateOrder | None = None
    formats: tuple[str, ...] = ()


class BadDate(Exception):
    """Completes the sentence "The column ...", without quoting the cell."""


def parse_time(text: str, style: DateStyle) -> datetime:
    """The time that `text` spells, with its offset from UTC if it has one."""
    if style.formats:
        return _by_format(text, style.formats)
    return _iso(text) or _spelt_otherwise(text, style.order)


def _iso(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if _ISO.match(text) else None
    except ValueError:
        return None


def _by_format(text: str, formats: tuple[str, ...]) -> datetime:
    for pattern in formats:
        with suppress(ValueError):
            time = datetime.strptime(text, pattern)
            # Python reads the year 50 as 2050, but nobody was born or admitted in the future.
            ahead = "%y" in pattern and time.year > datetime.now().year
            return time.replace(year=time.year - 100) if ahead else time
    if typed := _iso(text):  # as a typed column of Parquet, Delta or a workbook arrives
        return typed
    raise BadDate(f"does not fit the `date_format` {' or '.join(formats)}")


@lru_cache(maxsize=4096)
def _spelt_otherwise(text: str, order: DateOrder | None) -> datetime:
    if len(text) > _LONGEST:
        raise BadDate("is not a date")
    text = _DOTTED_CLOCK.sub(r" \1:\2:\3", _SAS.sub(r"\1-\2-\3 ", text))
    named = _MONTH_NAME.search(text)
    year_last = None if named else _YEAR_LAST.search(text)
    year_first = None if year_last else _YEAR_FIRST.search(text)
    if not year_first and (_SHORT_YEAR.search(text) or not _FULL_YEAR.search(text)):
        raise BadDate(
            "has no year of four digits: it is cut short, a spreadsheet's day number, or no date. "
            f"{_SET} `date_format` for a year of two"
        )
    try:
        if year_last:
            text = f"{text[: year_last.start()]}{_in_order(year_last, order):%Y-%m-%d}{text[year_last.end() :]}"
        with warnings.catch_warnings(action="ignore"):  # about a zone's name that dateutil does not know
            defaults = datetime(2001, 1, 1), datetime(2002, 3, 3)
            one, other = (dateutil.parser.parse(text, default=default) for default in defaults)
        one.utcoffset()  # raises if it is more than a day
    except (ValueError, OverflowError):
        in_order = f" in the order {order}" if order and year_last else ""
        raise BadDate(f"is not a date on the calendar{in_order}. {_SET} `date_format` if it is one") from None
    if one.date() != other.date():
        raise BadDate("lacks its day or its month")
    if not (named or year_first or year_last):  # dateutil has guessed which number is the month
        raise BadDate(f"is in a spelling that is not known. {_SET} `date_format`")
    return one


def _in_order(match: re.Match[str], order: DateOrder | None) -> datetime:
    first, second, year = (int(number) for number in match.groups() if number)
    if order is None and first != second and max(first, second) <= 12:
        raise BadDate(
            "is not written as YYYY-MM-DD, and its day and month could be either way round. "
            f"{_SET} `date_order` to dmy or mdy"
        )
    day_first = order == "dmy" or (order is None and first > 12)
    return datetime(year, second, first) if day_first else datetime(year, first, second)
