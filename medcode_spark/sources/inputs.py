"""A table of a hospital's own, wherever it is kept. Every form ends as text cells, so all are read alike."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import repeat

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import RowParser, Value, column_names, values_of
from medcode_spark.sources.formats.columnar import as_text, chosen_columns
from medcode_spark.sources.formats.tables import FileOptions, TableFile, table_files
from medcode_spark.sources.rows import SCHEMA, SourceFile, SourceTable, StagedRow, record_batches, staged_rows
from medcode_spark.storage import Location

_CATALOG_TABLE = re.compile(r"\w+(\.\w+){0,2}")


def is_delta(place: Location) -> bool:
    return (place / "_delta_log").exists()


def inputs_at(place: Location, parser: RowParser[StagedRow], options: FileOptions) -> list[SourceFile | SourceTable]:
    """A file, a Delta table, or a folder of files."""
    if is_delta(place):
        load = lambda spark: spark.read.format("delta").load(place.uri)  # noqa: E731
        return [SourceTable(place.name, partial(_stage_frame, place.name, load, parser))]
    files = table_files(place)
    if all(file.is_parquet for file in files):  # one table, whose thousands of parts would fill the summary
        return [SourceFile(place.name, partial(read_staged, files, parser, options))]
    return [
        SourceFile(one.file.uri.removeprefix(f"{place.parent}/"), partial(read_staged, [one], parser, options))
        for one in files
    ]


def catalog_input(table: str, parser: RowParser[StagedRow]) -> SourceTable:
    if not _CATALOG_TABLE.fullmatch(table):
        raise InputError(f"{table!r} is not a table's name. Write it as catalog.schema.table.")
    return SourceTable(table, partial(_stage_frame, table, lambda spark: spark.table(table), parser))


def read_staged(files: Sequence[TableFile], parser: RowParser[StagedRow], options: FileOptions) -> Iterator[StagedRow]:
    for file in files:
        yield from staged_rows(file.read(parser, options))


def values_in_files(place: Location, parser: RowParser[Value], options: FileOptions) -> Iterator[Value]:
    """Reads a table in this process, to look things up in."""
    for file in table_files(place):
        yield from values_of(file.read(parser, options))


def values_in_frame(name: str, frame: DataFrame, parser: RowParser[Value]) -> Iterator[Value]:
    """As `values_in_files`, for a table that Spark reads."""
    columns = chosen_columns(name, frame.columns, parser)
    found = frame.select(*(frame[column].cast("string") for column in columns)).collect()
    return values_of(parser.parse(name, column_names(columns), ((None, [cell or "" for cell in row]) for row in found)))


def last_modified(files: Iterable[Location]) -> datetime | None:
    """When the newest of these files was written, or None if their store does not say."""
    with suppress(NotImplementedError):
        return max((file.fs.modified(file.uri).astimezone(UTC) for file in files), default=None)
    return None


def _stage_frame(
    name: str, load: Callable[[SparkSession], DataFrame], parser: RowParser[StagedRow], spark: SparkSession
) -> DataFrame:
    try:
        frame = load(spark)
        types = dict(frame.dtypes)
    except AnalysisException:
        raise InputError(f"There is no table {name}, or it cannot be read.") from None
    columns = chosen_columns(name, frame.columns, parser)

    def convert(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        parsed = parser.parse(name, column_names(columns), zip(repeat(None), as_text(batches)))
        return record_batches(SourceFile(name, partial(staged_rows, parsed)))

    # Floats are left to `as_text`, because Spark would write a long id with an exponent.
    cells = [
        frame["`{}`".format(column.replace("`", "``"))].cast(
            types[column] if types[column] in ("float", "double") else "string"
        )
        for column in columns
    ]
    return frame.select(*(cell.alias(f"c{at}") for at, cell in enumerate(cells))).mapInArrow(
        convert, from_arrow_schema(SCHEMA, prefer_timestamp_ntz=True)
    )
