"""Strict, streaming reading of delimited files.

Spark's CSV reader accepts a file that ends inside a quoted note, rewrites line breaks within notes,
and quotes the row in its errors. Python's does none of these.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Literal, NamedTuple

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import MISSING, BadCell, Cells, Parsed, RowParser, Value, column_names
from medcode_spark.sources.formats.text_files import MAX_NOTE_CHARS, UTF_8, read_lines
from medcode_spark.storage import Location

Quoting = Literal["standard", "none"]
ROWS_ABOVE_HEADER = 20
_LONGEST_HEADER = 100_000
# What sqlcmd, Management Studio, psql and SQL*Plus print under a header, and after the last row.
_RULE = re.compile(r"\s*-[-+|\s]*")
_FOOTER = re.compile(r"\s*(\(\d+ rows?(\(s\))?( affected)?\)|\d+ rows? selected\.|Completion time: [\dT:.+-]+)\s*")
_SET_QUOTING = "If the file has no quoting, set `quoting: none` in a mapping for `ingest table`"
_DIGIT = re.compile(r"\d")


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def read_delimited(
    file: Location, parser: RowParser[Value], encoding: str = UTF_8, quoting: Quoting | None = None
) -> Parsed[Value]:
    """With no `quoting` given, quotes are read as in CSV, unless they enclose what look like other rows."""
    with closing(read_lines(file, encoding)) as lines:
        header = _find_header(file, lines, parser)
        yield from parser.parse(file, header.names, _rows(file, lines, header, parser, quoting))


def delimited_headers(file: Location) -> Iterator[list[str]]:
    """Every reading of the first lines as a header."""
    return (header.names for header in _possible_headers(read_lines(file)))


def read_headless(
    file: Location, columns: Sequence[str], convert: Callable[[Cells], Value], delimiter: str = "\t"
) -> Parsed[Value]:
    """A row a line. Quotes around a cell are dropped but escape nothing, since a mention may hold a lone one."""

    def split(line: str) -> list[str]:
        values = [value.strip().strip('"') for value in line.split(delimiter)]
        return values if any(values[len(columns) :]) else values[: len(columns)]

    advice = f". Its cells must be {', '.join(columns).upper()}, with {delimiter!r} between them"
    return RowParser(columns, convert).parse(file, columns, enumerate(map(split, read_lines(file)), 1), advice)


def _possible_headers(lines: Iterator[str]) -> Iterator[_Header]:
    for number, line in enumerate(islice(lines, ROWS_ABOVE_HEADER), 1):
        for delimiter in ",;\t|":
            names = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter))
            yield _Header(number, delimiter, column_names(names))


def _find_header(file: Location, lines: Iterator[str], parser: RowParser[Value]) -> _Header:
    """Leaves `lines` at the line after the header."""
    lacking = []
    for header in _possible_headers(lines):
        if not (missing := parser.missing_from(header.names)):
            return header
        lacking.append(missing)
    if not lacking:
        raise InputError(f"{file} is empty: it has not even a header row. Export it again.")
    closest = min(lacking, key=len)
    raise InputError(f"{file} lacks the column {', '.join(closest).upper()}. Export it with its header row.")


def _rows(
    file: Location, lines: Iterator[str], header: _Header, parser: RowParser[Value], quoting: Quoting | None
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on. A rule, a footer or a repeated header becomes a blank row."""
    csv.field_size_limit(MAX_NOTE_CHARS)
    quotes = csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=header.delimiter, quoting=quotes, strict=True)  # type: ignore[arg-type]
    encloses_row = _row_finder(header, parser)
    line = header.line + 1
    try:
        for values in reader:
            following = header.line + 1 + reader.line_num
            if following > line + 1 and quoting is None and encloses_row(values):
                raise InputError(
                    f"{file}, line {line}: a quote opens here and closes on line {following - 1}, around what look "
                    f"like other rows. {_SET_QUOTING}. If it is all one field, set `quoting: standard`."
                )
            yield line, [] if values and _is_decoration(values, header) else values
            line = following
    except csv.Error as error:
        if "end of data" in str(error):
            cause = "the file ends inside a quoted field, so it is truncated"
        elif "field limit" in str(error):
            cause = f"a field is longer than the limit of {MAX_NOTE_CHARS:,} characters"
        else:
            cause = 'the row is malformed: a quote inside a quoted field must be doubled ("")'
        raise InputError(f"{file}, line {line}: {cause}. {_SET_QUOTING}.") from None


def _is_decoration(values: list[str], header: _Header) -> bool:
    first = values[0].strip().lower()
    if first == header.names[0]:
        return column_names(values) == header.names
    if first.startswith("-"):
        return all(map(_RULE.fullmatch, values))
    return len(values) == 1 and _FOOTER.fullmatch(values[0]) is not None


def _row_finder(header: _Header, parser: RowParser[Value]) -> Callable[[list[str]], bool]:
    """Makes a test of whether a row of several lines has two that would each pass for a row.

    In a file without quoting, a note that starts with a quote swallows every row up to one that ends with a quote.
    """
    delimiter, positions = re.escape(header.delimiter), {name: at for at, name in enumerate(header.names)}
    id_cell, any_cell = rf"( *+[^\s{delimiter}]*+ *+)", rf"([^\r\n{delimiter}]*+)"
    cells = [id_cell if name in parser.ids else any_cell for name in header.names[:-1]]
    pattern = delimiter.join([*cells, r"([^\r\n]*+)"])
    after_line_feed, after_return = re.compile(rf"\n{pattern}"), re.compile(rf"\r{pattern}")

    def is_row(own: Cells, other: Cells) -> bool:
        ids = (other.raw(column).strip() for column in parser.ids if _DIGIT.search(own.raw(column)))
        if not all(value in MISSING or _DIGIT.search(value) for value in ids):
            return False
        try:
            parser.convert(other)
        except BadCell:
            return False
        return True

    def encloses_row(values: list[str]) -> bool:
        text = header.delimiter.join(values)
        lines = after_line_feed.findall(f"\n{text}") if "\n" in text else after_return.findall(f"\r{text}")
        if len(lines) < 2 or len(header.names) < 2:
            return False
        own = Cells(positions, values if len(values) == len(header.names) else list(lines[0]))
        return sum(is_row(own, Cells(positions, list(line))) for line in lines) > 1

    return encloses_row
