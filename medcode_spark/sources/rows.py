"""The one row type that every source yields, so that one set of Spark jobs loads them all."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from medcode_spark.codes.titles import title_of
from medcode_spark.errors import InputError
from medcode_spark.records import Code

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Row = dict[str, Any]
"""Some of `SCHEMA`'s columns. `kind` says what the row is:

note, encounter, patient, code, title, mention, split, subset: a record to load.
marked_as_error: a note to retract. no_code: an encounter that a code table lists without a code.
blank, duplicate, mention_without_code, other_system, no_encounter, erased: an input row that is not loaded.
public_title, problem: made by the reader, so not counted as input.
"""

SCHEMA = pa.schema(
    {
        "file": pa.string(),
        "line": pa.int64(),
        "kind": pa.string(),
        "problem": pa.string(),
        "note_id": pa.string(),
        "encounter_id": pa.string(),
        "patient_id": pa.string(),
        "category": pa.string(),
        "at": pa.timestamp("us"),
        "until": pa.timestamp("us"),
        "text": pa.string(),
        "text_hash": pa.string(),
        "text_length": pa.int32(),
        "system": pa.string(),
        "code": pa.string(),
        "written": pa.string(),  # the code as the source spelt it, if that is to be checked
        "speaks_for": pa.list_(pa.string()),  # the systems of a table that has several
        "rank": pa.int32(),
        "title": pa.string(),
        "spans": pa.list_(pa.list_(pa.int32())),
        "split": pa.string(),
        "subset": pa.string(),
        "sex": pa.string(),
        "updated_at": pa.timestamp("us"),
        "part": pa.int32(),  # this row's place in a note that is split over rows
        "encounter_class": pa.string(),
        "service": pa.string(),
        "payer": pa.string(),
        "discharge_status": pa.string(),
        "poa": pa.string(),
    }
)
_BATCH_ROWS, _BATCH_CHARS = 4096, 8_000_000


@dataclass(frozen=True)
class SourceFile:
    """One Spark task's reading. `rows` must pickle, and raises `InputError` at the first bad row."""

    name: str
    rows: Callable[[], Iterator[Row]]


@dataclass(frozen=True)
class SourceTable:
    """A table that Spark reads in parallel. `rows` gives a DataFrame of `SCHEMA`."""

    name: str
    rows: Callable[["SparkSession"], "DataFrame"]


@dataclass(frozen=True)
class Source:
    name: str
    files: tuple[SourceFile | SourceTable, ...]
    mapped: bool = False
    """Its readers leave the checks of whole columns to `screening`."""
    notes_lack_patients: bool = False
    complete: frozenset[str] = frozenset()
    """The tables of which it holds every row, so that what it lacks is removed."""


def located(file: object, line: int | None) -> str:
    return f"{file}, line {line}" if line else f"a row of {file}"


def text_columns(text: str | None) -> Row:
    """The hash is stored beside the text, so that finding what changed reads no note."""
    digest = hashlib.sha256((text or "").encode()).hexdigest()[:32]
    return {"text": text or None, "text_hash": digest, "text_length": len(text or "")}


def public_titles(codes: Iterable[Code]) -> Iterator[Row]:
    for code in codes:
        if title := title_of(code):
            yield {"kind": "public_title", **code._asdict(), "title": title}


def record_batches(file: SourceFile) -> Iterator[pa.RecordBatch]:
    """A bad file ends in a `problem` row: an exception would be retried, logged and wrapped by Spark."""
    rows: list[Row] = []
    chars = 0
    try:
        for row in file.rows():
            row["file"] = file.name
            rows.append(row)
            chars += row.get("text_length", 0)
            if len(rows) >= _BATCH_ROWS or chars >= _BATCH_CHARS:
                yield pa.RecordBatch.from_pylist(rows, SCHEMA)
                rows, chars = [], 0
    except InputError as error:
        rows = [{"file": file.name, "kind": "problem", "problem": str(error)}]
    yield pa.RecordBatch.from_pylist(rows, SCHEMA)
