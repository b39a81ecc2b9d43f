"""Moved to `formats`."""

from collections.abc import Callable, Iterator, Sequence

from medcode_spark.sources.formats.cells import Cells, values_of
from medcode_spark.sources.formats.delimited import read_headless
from medcode_spark.sources.formats.tables import read_list
from medcode_spark.sources.rows import Row
from medcode_spark.storage import Location


def read_with_header(file: Location, required: Sequence[str], convert: Callable[[Cells], Row]) -> Iterator[Row]:
    return values_of(read_list(file, required, convert))


def read_without_header(file: Location, columns: Sequence[str], convert: Callable[[Cells], Row]) -> Iterator[Row]:
    return values_of(read_headless(file, columns, convert))
