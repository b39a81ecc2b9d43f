"""Strict, streaming reading of delimited files.

Spark's CSV reader accepts a file that ends inside a quoted note, rewrites line breaks within notes,
and quotes the row in its errors. Python's does none of these.
"""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from medcode_spark.errors import InputError
from medcode_spark.sources.cells import BadCell, Cells
from medcode_spark.sources.rows import Row, located
from medcode_spark.sources.text_files import open_text
from medcode_spark.storage import Location

MAX_NOTE_CHARS = 100_000_000
_LINES_ABOVE_HEADER = 20


def read_with_header(file: Location, required: Sequence[str], convert: Callable[[Cells], Row]) -> Iterator[Row]:
    with open_text(file) as text:
        top = list(islice(text, _LINES_ABOVE_HEADER))
        index, delimiter, header = _find_header(file, top, required)
        reader = csv.reader(chain(top[index + 1 :], text), delimiter=delimiter, strict=True)
        yield from convert_rows(file, _numbered(file, reader, index + 2), header, convert)


def first_layout(file: Location, layouts: Sequence[Sequence[str]]) -> Sequence[str]:
    """The first of these sets of columns that the file's header has."""
    with open_text(file) as text:
        top = list(islice(text, _LINES_ABOVE_HEADER))
    headers = [header for _, _, header in _possible_headers(top)]
    for layout in layouts:
        if any(set(layout) <= set(header) for header in headers):
            return layout
    listed = "; or ".join(", ".join(layout).upper() for layout in layouts)
    raise InputError(f"{file} needs a header row with the columns {listed}.")


def read_without_header(
    file: Location, columns: Sequence[str], convert: Callable[[Cells], Row], delimiter: str = "\t"
) -> Iterator[Row]:
    """A row a line. Quotes around a cell are dropped but escape nothing, since a mention may hold a lone one."""

    def split(line: str) -> list[str]:
        values = [value.strip().strip('"') for value in line.split(delimiter)]
        return values if any(values[len(columns) :]) else values[: len(columns)]

    with open_text(file) as text:
        layout = f". Its cells must be {', '.join(columns).upper()}, with {delimiter!r} between them"
        yield from convert_rows(file, enumerate(map(split, text), 1), columns, convert, layout)


def _possible_headers(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for index, line in enumerate(lines):
        for delimiter in ",;\t|":
            names = next(csv.reader([line[:100_000]], delimiter=delimiter))
            yield index, delimiter, [name.strip().lower() for name in names]


def _find_header(file: Location, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    closest = list(required)
    for index, delimiter, header in _possible_headers(lines):
        missing = [name for name in required if name not in header]
        if not missing:
            if repeated := {name for name in header if name and header.count(name) > 1}:
                raise InputError(f"{file} has two columns named {min(repeated).upper()}. Remove one.")
            return index, delimiter, header
        closest = min(closest, missing, key=len)
    if not lines:
        raise InputError(f"{file} is empty: it has not even a header row. Export it again.")
    raise InputError(f"{file} lacks the column {', '.join(closest).upper()}. Export it with its header row.")


def _numbered(file: Location, reader: Any, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row of a CSV reader, with the line that it starts on."""
    csv.field_size_limit(MAX_NOTE_CHARS)
    line = first_line
    try:
        for values in reader:
            yield line, values
            line = first_line + reader.line_num
    except csv.Error as error:
        if "end of data" in str(error):
            cause = "the file ends inside a quoted field, so it is truncated"
        elif "field limit" in str(error):
            cause = f"a field is longer than the limit of {MAX_NOTE_CHARS:,} characters"
        else:
            cause = 'the row is malformed: a quote inside a quoted field must be doubled ("")'
        raise InputError(f"{file}, line {line}: {cause}.") from None


def convert_rows(
    file: Location | str,
    rows: Iterable[tuple[int | None, list[str]]],
    header: Sequence[str],
    convert: Callable[[Cells], Row],
    layout: str = "",
) -> Iterator[Row]:
    positions = {name: position for position, name in enumerate(header)}
    for line, values in rows:
        try:
            if not any(value and not value.isspace() for value in values):
                row: Row = {"kind": "blank"}
            elif len(values) != len(header):
                raise BadCell(
                    f"the row has {len(values)} fields, not {len(header)}: it is malformed or truncated{layout}"
                )
            else:
                row = convert(Cells(positions, values))
        except BadCell as error:
            raise InputError(f"{located(file, line)}: {error}.") from None
        row["line"] = line
        yield row
