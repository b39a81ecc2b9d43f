"""Excel workbooks. A cell is read as the text that it shows."""

import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile, ZipFile

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import Parsed, RowParser, Value, column_names
from medcode_spark.sources.formats.delimited import ROWS_ABOVE_HEADER
from medcode_spark.storage import Location

if TYPE_CHECKING:
    from openpyxl import Workbook

WORKBOOK_SUFFIXES = ("xlsx", "xlsm")
MAX_UNPACKED_BYTES = 500_000_000  # a workbook's texts are all held in memory
_CELL_CHARS = 32_767  # Excel cuts a longer text
_EXACT_BELOW = 10**15  # and rounds a longer number
_ZEROS_FORMAT = re.compile(r"(0+)(?:\.(0+))?")
_ERRORS = frozenset(["#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!"])
_SET_SHEET = "Keep one sheet, or set `sheet` in a mapping for `ingest table`."


def read_workbook(file: Location, parser: RowParser[Value], sheet: str | None = None) -> Parsed[Value]:
    """The rows of the named sheet, or of every sheet that has the table's header."""
    with _opened(file) as workbook:
        names = [own.title for own in workbook.worksheets]
        if not (chosen := [name for name in names if sheet is None or name.lower() == sheet.lower()]):
            raise InputError(f"{file} has no sheet {sheet}. It has: {', '.join(names)}.")
        for name, (line, header) in _find_headers(
            file, {name: _top(workbook, name) for name in chosen}, parser
        ).items():
            place = f"{file}, sheet {name}"
            rows = islice(enumerate(_rows(workbook, name), 1), line, None)
            yield from parser.parse(place, header, _checked(place, header, rows, parser.columns))


def workbook_headers(file: Location) -> list[list[str]]:
    """Every reading of each sheet's first rows as a header."""
    with _opened(file) as workbook:
        return [row for sheet in workbook.worksheets for row in _top(workbook, sheet.title)]


def read_first_sheet(file: Location) -> Iterator[list[str]]:
    with _opened(file) as workbook:
        yield from _rows(workbook, workbook.worksheets[0].title)


@contextmanager
def _opened(file: Location) -> Iterator["Workbook"]:
    import openpyxl

    try:
        with file.open() as content:
            if sum(member.file_size for member in ZipFile(content).infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{file} unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes. Use CSV.")
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not used
                workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
            with closing(workbook):
                yield workbook
    except (BadZipFile, zlib.error, EOFError, OSError, LookupError, SyntaxError, ValueError, TypeError):
        raise InputError(f"{file} is not an intact .xlsx workbook, or it has a password. Save it again.") from None


def _top(workbook: "Workbook", name: str) -> list[list[str]]:
    return [column_names(row) for row in islice(_rows(workbook, name), ROWS_ABOVE_HEADER)]


def _find_headers(
    file: Location, tops: dict[str, list[list[str]]], parser: RowParser[Value]
) -> dict[str, tuple[int, list[str]]]:
    """The line and the names of the header, for each sheet that has it."""
    headers: dict[str, tuple[int, list[str]]] = {}
    for name, top in tops.items():
        for line, row in enumerate(top, 1):
            if not parser.missing_from(row):
                headers.setdefault(name, (line, row))
    if not headers:
        lacking = (parser.missing_from(row) for top in tops.values() for row in top)
        closest = min(lacking, key=len, default=parser.required)
        raise InputError(f"{file} lacks the column {', '.join(closest).upper()}. Export it with its header row.")
    first, (_, header) = next(iter(headers.items()))
    for name, top in tops.items():
        if name in headers and headers[name][1] != header:
            raise InputError(f"{file} has different tables with these columns in {first} and {name}. {_SET_SHEET}")
        # A cover sheet or a query is narrower. One that is as wide may hold the rows that did not fit.
        if name not in headers and len(header) > 1 and any(len(row) == len(header) for row in top):
            raise InputError(f"{file}: the sheet {name} is as wide as {first}, but lacks its header. {_SET_SHEET}")
    return headers


def _rows(workbook: "Workbook", name: str) -> Iterator[list[str]]:
    """Each row up to its last filled cell."""
    from openpyxl.utils.escape import unescape

    sheet = workbook[name]
    sheet.reset_dimensions()  # some programs state too small a size, which would hide rows
    for row in sheet.iter_rows():
        cells = [unescape(_shown(cell)) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        yield cells


def _shown(cell: Any) -> str:
    """A number's format gives back the zeros of the id 007 and of the code 250.00."""
    value = cell.value
    if value is None or isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if abs(value) >= _EXACT_BELOW:
        return f"{value:e}"
    if zeros := _ZEROS_FORMAT.fullmatch(cell.number_format):
        decimals = len(zeros[2] or "")
        if round(value, decimals) == value:
            return f"{value:0{len(zeros[0])}.{decimals}f}"
    return f"{value:.15g}"


def _checked(
    place: str, header: list[str], rows: Iterator[tuple[int, list[str]]], columns: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    """Rows as wide as the header. A cell that Excel has cut, or taken for a formula, is refused."""
    for line, row in rows:
        cells = [*row, *[""] * len(header)][: len(header)]
        for name, cell in zip(header, cells, strict=True):
            if name in columns and (len(cell) == _CELL_CHARS or cell in _ERRORS):
                cause = "took it for a formula" if cell in _ERRORS else f"cut it at {_CELL_CHARS:,} characters"
                raise InputError(f"{place}, line {line}: {name.upper()} is lost: Excel {cause}. Export it as CSV.")
        yield line, cells
