"""Writes rows as one CSV or Parquet file, a batch at a time."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.storage import Location

FORMATS = ("csv", "parquet")
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def check_free(file: Location, *, overwrite: bool) -> None:
    """Refuses a name of another format, and a file that exists unless it may be overwritten."""
    if file.is_folder() or file.name.lower().rpartition(".")[2] not in FORMATS:
        raise MedcodeError(f"{file} cannot hold the export. Give a file name that ends in .csv or .parquet.")
    if file.exists() and not overwrite:
        raise MedcodeError(f"{file} exists. Give another name, or --overwrite.")


def write_file(
    rows: DataFrame, file: Location, work: Location, finish: Callable[[pa.Table, int], pa.Table] = lambda rows, _: rows
) -> int:
    """Writes one file in the format that its name ends in.

    Args:
        rows: What to write.
        file: The target. It appears only once it is whole.
        work: A scratch folder for Spark's part files.
        finish: Changes each batch, given the number of rows before it.

    Returns:
        The number of rows.
    """
    parts, is_csv, written = work / file.name, file.name.lower().endswith(".csv"), 0
    with session_settings(rows.sparkSession, {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"}):
        rows.write.parquet(parts.uri)
    files = [part for part in parts.children() if part.name.endswith(".parquet") and part.name[0] not in "._"]
    with files[0].open() as first:
        schema = finish(pq.read_schema(first).remove_metadata().empty_table(), 0).schema
    with file.writing() as sink, (pyarrow.csv.CSVWriter if is_csv else pq.ParquetWriter)(sink, schema) as writer:
        for part in files:
            with part.open() as source:
                for batch in pq.ParquetFile(source).iter_batches():
                    table = finish(pa.Table.from_batches([batch]), written)
                    writer.write_table(_as_plain_text(table) if is_csv else table)
                    written += batch.num_rows
    return written


def _as_plain_text(table: pa.Table) -> pa.Table:
    """A quote in front keeps a spreadsheet from running a cell."""
    columns = [
        pc.replace_substring_regex(column, _FORMULA, r"'\1") if pa.types.is_string(column.type) else column
        for column in table.columns
    ]
    return pa.table(columns, schema=table.schema)
