"""A table in a file of any format that is read, or in a folder of such files."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import Cells, Parsed, RowParser, Value
from medcode_spark.sources.formats.columnar import read_parquet
from medcode_spark.sources.formats.delimited import Quoting, delimited_headers, read_delimited, read_headless
from medcode_spark.sources.formats.json_lines import JSON_LINES_SUFFIXES, read_json_lines
from medcode_spark.sources.formats.text_files import UTF_8, WrongEncoding, suffix_of
from medcode_spark.sources.formats.workbooks import WORKBOOK_SUFFIXES, read_first_sheet, read_workbook, workbook_headers
from medcode_spark.storage import Location

_DELIMITED_SUFFIXES = ("csv", "tsv", "psv", "tab", "txt", "dat", "rpt")
_PARQUET_SUFFIXES = ("parquet", "pq")
_SUFFIXES = (*_DELIMITED_SUFFIXES, *JSON_LINES_SUFFIXES, *WORKBOOK_SUFFIXES, *_PARQUET_SUFFIXES)
# Hidden files, and what Spark, Office and Windows leave beside the data.
_BYPRODUCT = re.compile(
    r"\..*|~\$.*|_(SUCCESS|temporary|(common_|spark_)?metadata|(committed|started)_\w+)|thumbs\.db|desktop\.ini",
    re.IGNORECASE,
)


class FileOptions(NamedTuple):
    """What a mapping says of its files."""

    encoding: str = UTF_8
    quoting: Quoting | None = None
    sheet: str | None = None


class TableFile(NamedTuple):
    file: Location
    partition: Mapping[str, str]
    """The columns that its folders give it, as in `year=2024/`."""

    @property
    def is_parquet(self) -> bool:
        """Hive gives the files in a partition no suffix."""
        suffix = suffix_of(self.file)
        return suffix in _PARQUET_SUFFIXES or (bool(self.partition) and suffix not in _SUFFIXES)

    def read(self, parser: RowParser[Value], options: FileOptions) -> Parsed[Value]:
        try:
            if self.is_parquet:
                yield from read_parquet(self.file, parser, self.partition)
            elif suffix_of(self.file) in WORKBOOK_SUFFIXES:
                yield from read_workbook(self.file, parser, options.sheet)
            elif suffix_of(self.file) in JSON_LINES_SUFFIXES:
                yield from read_json_lines(self.file, parser, options.encoding)
            else:
                yield from read_delimited(self.file, parser, options.encoding, options.quoting)
        except WrongEncoding as error:
            raise InputError(
                f"{error} Or, in a mapping for `ingest table`, set `encoding` to its own: often windows-1252 or utf-16."
            ) from None


def table_files(place: Location) -> list[TableFile]:
    """The file itself, or every file in and below a folder. One that cannot be read is refused, never passed over."""
    if not place.exists():
        raise InputError(f"There is no file or folder {place}.")
    files = [TableFile(file, _partition(place, file)) for file in files_below(place)]
    if not files:
        raise InputError(f"{place} holds no CSV, JSON Lines, Parquet or Excel file.")
    for table in files:
        if not table.is_parquet and suffix_of(table.file) not in _SUFFIXES:
            otherwise = "" if table.file == place else ", or move it out of the folder if it holds no rows"
            raise InputError(
                f"{table.file} is not named as a .csv, .tsv, .jsonl, .parquet or .xlsx file. "
                f"Save it as one of those{otherwise}."
            )
    return files


def files_below(place: Location) -> Iterator[Location]:
    """The file itself, or the files in and below a folder, but for hidden ones and markers."""
    if not place.is_folder():
        yield place
        return
    for child in place.children():
        if child.name == "_delta_log":  # its Parquet files still hold the rows that were deleted
            raise InputError(f"{place} is a Delta table inside a folder of files. Give it a `path` of its own.")
        if not _BYPRODUCT.fullmatch(child.name):
            yield from files_below(child)


def _partition(root: Location, file: Location) -> dict[str, str]:
    folders = (name.partition("=") for name in file.uri.removeprefix(root.uri).split("/")[:-1])
    return {key: unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, equals, value in folders if equals}


def first_layout(file: Location, layouts: Sequence[Sequence[str]]) -> Sequence[str]:
    """The first of these sets of columns that a list's header has. A list is a delimited file or a workbook."""
    headers = list(workbook_headers(file) if suffix_of(file) in WORKBOOK_SUFFIXES else delimited_headers(file))
    for layout in layouts:
        if any(set(layout) <= set(header) for header in headers):
            return layout
    listed = "; or ".join(", ".join(layout).upper() for layout in layouts)
    raise InputError(f"{file} needs a header row with the columns {listed}.")


def read_list(file: Location, columns: Sequence[str], convert: Callable[[Cells], Value]) -> Parsed[Value]:
    """A list, such as one of codes, under a header that has these columns."""
    read = read_workbook if suffix_of(file) in WORKBOOK_SUFFIXES else read_delimited
    return read(file, RowParser(columns, convert, ids=columns))


def read_headless_list(file: Location, columns: Sequence[str], convert: Callable[[Cells], Value]) -> Parsed[Value]:
    """A list whose columns are known by their order, in a tab-separated file or a workbook's first sheet."""
    if suffix_of(file) not in WORKBOOK_SUFFIXES:
        return read_headless(file, columns, convert)
    return RowParser(columns, convert).parse(file, columns, enumerate(read_first_sheet(file), 1))
