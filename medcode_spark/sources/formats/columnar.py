"""Typed columns as text cells: Parquet files, and the Arrow batches in which Spark hands over a table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.parquet

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import Parsed, RowParser, Value, column_names
from medcode_spark.storage import Location

_BATCH_ROWS = 1024
# Above these, a float cannot hold every whole number, so an id may have been rounded.
_EXACT_BELOW = {pa.float32(): 2**24, pa.float64(): 2**53}


def read_parquet(file: Location, parser: RowParser[Value], partition: Mapping[str, str]) -> Parsed[Value]:
    """With Arrow, because Spark refuses the nanosecond times that pandas writes.

    `partition` has the columns that the file's folders give it, as in `year=2024/`.
    """
    try:
        with file.open() as content:
            table = pyarrow.parquet.ParquetFile(content)
            stored = table.schema_arrow.names
            chosen = chosen_columns(file, [*partition, *stored], parser)
            own = [column for column in chosen if column in stored]
            shared = {column: partition[column] for column in chosen if column not in stored}
            batches = table.iter_batches(_BATCH_ROWS, columns=own, use_threads=False)
            rows = ([*cells, *shared.values()] for cells in as_text(batches))
            yield from parser.parse(file, column_names([*own, *shared]), enumerate(rows, 1))
    except (pa.ArrowException, OSError):
        raise InputError(f"{file} is not intact Parquet, or a mapped column holds lists, structs or bytes.") from None


def chosen_columns(table: object, columns: Sequence[str], parser: RowParser[Value]) -> list[str]:
    """The table's own spelling of each column that is read."""
    present = dict(zip(column_names(columns), columns, strict=True))
    if missing := parser.missing_from(list(present)):
        raise InputError(f"{table} lacks the column {', '.join(missing).upper()}. It has: {', '.join(columns)}.")
    return [present[column] for column in parser.columns if column in present]


def as_text(batches: Iterable[pa.RecordBatch]) -> Iterator[list[str]]:
    for batch in batches:
        yield from map(list, zip(*map(_column_as_text, batch.columns), strict=True))


def _column_as_text(column: pa.Array) -> list[str]:
    texts = column.cast(pa.large_string()).fill_null("").to_pylist()
    if (exact := _EXACT_BELOW.get(column.type)) is None:
        return texts
    # pandas makes floats of an id column that has gaps, and Arrow writes a long float with an exponent.
    return [
        (f"{number:.0f}" if abs(number) < exact else f"{number:e}") if number and number.is_integer() else text
        for number, text in zip(column.to_pylist(), texts, strict=True)
    ]
