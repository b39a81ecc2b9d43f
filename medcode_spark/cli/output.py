"""Prints results. Whatever came from a user's data stays text, in a terminal and in a spreadsheet."""

import csv
import dataclasses
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def print_json(result: Any) -> None:
    print(
        json.dumps(
            result, default=lambda value: value.isoformat() if isinstance(value, date) else dataclasses.asdict(value)
        )
    )


def one_line(text: str) -> str:
    return " ".join(_CONTROL_CHARACTERS.sub(" ", text).split())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 120).print(table)


def print_counts(first_column: str, counts: Mapping[str, Mapping[str, int]]) -> None:
    names = list(dict.fromkeys(name for row in counts.values() for name in row))
    header = [first_column, *(name.replace("_", " ") for name in names)]
    print_table(header, ([key, *(row.get(name, 0) for name in names)] for key, row in counts.items()))


def print_rows(rows: "DataFrame", *, as_json: bool) -> None:
    """Streams a query's result. Spark formats the values, so times and floats look as they do in SQL."""
    from pyspark.sql import functions as F

    names, numbered = rows.columns, rows.toDF(*(f"c{index}" for index in range(len(rows.columns))))
    if as_json:
        members = [F.col(column).alias(name) for column, name in zip(numbered.columns, names, strict=True)]
        objects = numbered.select(F.to_json(F.struct(*members), {"ignoreNullFields": "false"}))
        print("[", end="")
        for index, (text,) in enumerate(objects.toLocalIterator()):
            print(f",\n{text}" if index else text, end="")
        print("]")
        return
    nested = ("array", "struct", "map")
    cells = [
        F.to_json(name) if kind.startswith(nested) else F.col(name).cast("string") for name, kind in numbered.dtypes
    ]
    is_text = [kind in ("string", "binary") for _, kind in numbered.dtypes]
    _write_csv(names, [True] * len(names))
    for row in numbered.select(cells).toLocalIterator():
        _write_csv(row, is_text)


def _write_csv(values: Sequence[str | None], is_text: Sequence[bool]) -> None:
    cells = [
        f"'{value}" if text and value and value.startswith(_FORMULA_STARTS) else value or ""
        for value, text in zip(values, is_text, strict=True)
    ]
    if sys.stdout.isatty():
        cells = [_CONTROL_CHARACTERS.sub("\ufffd", cell) for cell in cells]
    # `csv` quotes a lone carriage return only if the line terminator has one.
    returns = any("\r" in cell for cell in cells)
    csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_ALL if returns else csv.QUOTE_MINIMAL).writerow(cells)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else one_line("" if value is None else str(value))
