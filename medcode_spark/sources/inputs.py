"""A table of a hospital's own, wherever it is kept. Every form ends as text cells, so all are read alike."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import pyarrow as pa
import pyarrow.dataset
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from medcode_spark.errors import InputError
from medcode_spark.sources.cells import Cells
from medcode_spark.sources.delimited import convert_rows, read_with_header
from medcode_spark.sources.rows import Row, SourceFile, SourceTable, record_batches
from medcode_spark.sources.staging import STAGED_TYPE
from medcode_spark.sources.text_files import open_text
from medcode_spark.storage import Location

_CATALOG_TABLE = re.compile(r"\w+(\.\w+){0,2}")
_DELIMITED = re.compile(r"\.(csv|tsv|txt|psv)(\.gz)?$", re.IGNORECASE)
_JSON_LINES = re.compile(r"\.(jsonl|ndjson|json)(\.gz)?$", re.IGNORECASE)
_PARQUET = re.compile(r"\.(parquet|pq)$", re.IGNORECASE)
_BATCH_ROWS = 1024


@dataclass(frozen=True)
class Reading:
    """What to take from each row. Column names are in lower case."""

    required: Sequence[str]
    convert: Callable[[Cells], Row]
    optional: Sequence[str] = ()


def is_table_file(file: Location) -> bool:
    return file.is_folder() or any(kind.search(file.name) for kind in (_DELIMITED, _JSON_LINES, _PARQUET))


def inputs_at(place: Location, reading: Reading) -> list[SourceFile | SourceTable]:
    """A file, a Delta table, or a folder of files."""
    if (place / "_delta_log").exists():
        load = lambda spark: spark.read.format("delta").load(place.uri)  # noqa: E731
        return [SourceTable(place.name, partial(_stage_frame, place.name, load, reading))]
    if not place.exists():
        raise InputError(f"There is no file or folder {place}.")
    if place.is_folder():
        files = [file for file in place.children() if not file.name.startswith((".", "_")) and is_table_file(file)]
        if not files:
            raise InputError(f"{place} holds no CSV, JSON Lines or Parquet file.")
        if not any(file.is_folder() or _PARQUET.search(file.name) for file in files):
            return [SourceFile(f"{place.name}/{file.name}", _file_reader(file, reading)) for file in files]
    return [SourceFile(place.name, _file_reader(place, reading))]


def catalog_input(table: str, reading: Reading) -> SourceTable:
    if not _CATALOG_TABLE.fullmatch(table):
        raise InputError(f"{table!r} is not a table's name. Write it as catalog.schema.table.")
    return SourceTable(table, partial(_stage_frame, table, lambda spark: spark.table(table), reading))


def _file_reader(file: Location, reading: Reading) -> Callable[[], Iterator[Row]]:
    if file.is_folder() or _PARQUET.search(file.name):
        return partial(_read_parquet, file, reading)
    if _JSON_LINES.search(file.name):
        return partial(_read_json_lines, file, reading)
    if _DELIMITED.search(file.name):
        return partial(read_with_header, file, reading.required, reading.convert)
    raise InputError(f"{file} is not named as a .csv, .tsv, .jsonl or .parquet file. Save it as one of those.")


def _chosen(name: object, columns: Sequence[str], reading: Reading) -> dict[str, str]:
    """The table's own spelling of each column that is read."""
    present = {column.strip().lower(): column for column in columns}
    if missing := [column for column in reading.required if column not in present]:
        raise InputError(f"{name} lacks the column {', '.join(missing).upper()}. It has: {', '.join(columns)}.")
    return {column: present[column] for column in (*reading.required, *reading.optional) if column in present}


def _read_parquet(place: Location, reading: Reading) -> Iterator[Row]:
    """With Arrow, because Spark refuses the nanosecond times that pandas writes."""
    try:
        data = pyarrow.dataset.dataset(
            place.fs.unstrip_protocol(place.uri).partition("://")[2], filesystem=place.fs, partitioning="hive"
        )
        columns = _chosen(place, data.schema.names, reading)
        batches = data.to_batches(columns=list(columns.values()), batch_size=_BATCH_ROWS, use_threads=False)
        yield from convert_rows(place, enumerate(_as_text(batches), 1), list(columns), reading.convert)
    except (pa.ArrowException, OSError):
        raise InputError(f"{place} is not intact Parquet, or a mapped column holds lists or structs.") from None


def _as_text(batches: Iterator[pa.RecordBatch]) -> Iterator[list[str]]:
    for batch in batches:
        yield from map(
            list, zip(*(c.cast(pa.large_string()).fill_null("").to_pylist() for c in batch.columns), strict=True)
        )


def _read_json_lines(file: Location, reading: Reading) -> Iterator[Row]:
    columns, seen = list(dict.fromkeys([*reading.required, *reading.optional])), set[str]()

    def values(number: int, line: str) -> tuple[int, list[str]]:
        try:  # numbers stay as they are written, so that 250.00 keeps its zeros
            found = {
                key.lower(): value
                for key, value in json.loads(line.strip() or "{}", parse_float=str, parse_int=str).items()
            }
        except (ValueError, AttributeError, RecursionError):
            raise InputError(f"{file}, line {number}: the line is not one whole JSON object.") from None
        seen.update(found)
        cells = [found.get(column) for column in columns]
        if any(isinstance(cell, list | dict) for cell in cells):
            raise InputError(f"{file}, line {number}: a mapped field holds a list or an object. Give each value a row.")
        # Half of an emoji, which JSON can spell and UTF-8 cannot, becomes one character that is not a letter.
        return number, ["" if cell is None else str(cell).encode(errors="replace").decode() for cell in cells]

    with open_text(file) as text:
        yield from convert_rows(file, (values(*pair) for pair in enumerate(text, 1)), columns, reading.convert)
    if seen and (missing := [column for column in reading.required if column not in seen]):
        raise InputError(f"{file} has the field {', '.join(missing).upper()} in no line.")


def _stage_frame(
    name: str, load: Callable[[SparkSession], DataFrame], reading: Reading, spark: SparkSession
) -> DataFrame:
    try:
        frame = load(spark)
        kinds = dict(frame.dtypes)
    except AnalysisException:
        raise InputError(f"There is no table {name}, or it cannot be read.") from None
    columns = _chosen(name, frame.columns, reading)

    def convert(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rows = partial(convert_rows, name, zip(repeat(None), _as_text(batches)), list(columns), reading.convert)
        return record_batches(SourceFile(name, rows))

    # Spark would write a large id that pandas left as a float in scientific notation.
    cells = [
        frame["`{}`".format(column.replace("`", "``"))].cast(
            "decimal(38, 6)" if kinds[column] in ("float", "double") else "string"
        )
        for column in columns.values()
    ]
    return frame.select(*(cell.cast("string").alias(f"c{at}") for at, cell in enumerate(cells))).mapInArrow(
        convert, STAGED_TYPE
    )
