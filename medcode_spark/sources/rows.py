"""The one row type that every source yields, so that one set of Spark jobs loads them all."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal, TypedDict

import pyarrow as pa

from medcode_spark.codes.titles import title_of
from medcode_spark.errors import InputError
from medcode_spark.records import Code
from medcode_spark.sources.formats.cells import MISSING, BadCell, Parsed
from medcode_spark.sources.formats.text_files import MAX_NOTE_CHARS
from medcode_spark.text.markup import plain_text

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Kind = Literal[
    # A record to load.
    "note", "encounter", "patient", "code", "title", "mention", "split", "subset",
    # A note to retract, an encounter that a code table lists without a code, and a patient's former id.
    "marked_as_error", "no_code", "merge",
    # An input row that is only counted.
    "blank", "duplicate", "continuation", "mention_without_code", "other_system", "problem_list", "no_encounter",
    "no_patient", "other_resource", "erased", "earlier_version",
    # Made by the reader, so not counted as input.
    "public_title", "problem",
]  # fmt: skip


class StagedRow(TypedDict, total=False):
    """A row of `SCHEMA`. Its `kind` says which of the other columns it has."""

    file: str
    line: int | None
    kind: Kind
    problem: str
    note_id: str
    encounter_id: str | None
    patient_id: str | None
    category: str | None
    at: datetime | None
    """When a note was written, a stay began or a patient was born."""
    until: datetime | None
    text: str | None
    text_hash: str
    text_length: int
    system: str
    code: str
    written: str | None
    """A code as the source spelt it, if that is to be checked, or a word such as NULL in place of a code or text."""
    speaks_for: list[str]
    """The systems in which the row's table holds all of the encounter's codes."""
    rank: int | None
    title: str | None
    spans: list[list[int]]
    split: str | None
    subset: str | None
    sex: str | None
    updated_at: datetime | None
    part: int | None
    """The row's place in a note that is split over rows."""
    encounter_class: str | None
    service: str | None
    payer: str | None
    discharge_status: str | None
    poa: str | None
    """Whether a diagnosis was present on admission."""
    former_id: str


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
        "written": pa.string(),
        "speaks_for": pa.list_(pa.string()),
        "rank": pa.int32(),
        "title": pa.string(),
        "spans": pa.list_(pa.list_(pa.int32())),
        "split": pa.string(),
        "subset": pa.string(),
        "sex": pa.string(),
        "updated_at": pa.timestamp("us"),
        "part": pa.int32(),
        "encounter_class": pa.string(),
        "service": pa.string(),
        "payer": pa.string(),
        "discharge_status": pa.string(),
        "poa": pa.string(),
        "former_id": pa.string(),
    }
)
_BATCH_ROWS, _BATCH_CHARS = 4096, 8_000_000


@dataclass(frozen=True)
class SourceFile:
    """What one Spark task reads. `rows` must pickle, and raises `InputError` at the first bad row."""

    name: str
    rows: Callable[[], Iterator[StagedRow]]


@dataclass(frozen=True)
class SourceTable:
    """A table that Spark reads in parallel. `rows` gives a DataFrame of `SCHEMA`."""

    name: str
    rows: Callable[["SparkSession"], "DataFrame"]


@dataclass(frozen=True)
class Source:
    """An export, as yet unread."""

    name: str
    files: tuple[SourceFile | SourceTable, ...]
    mapped: bool = False
    """Its readers leave the checks of whole columns to `screening`."""
    notes_lack_patients: bool = False
    split_notes: bool = False
    """Its notes may be split over rows, which `note_parts` joins."""
    partial_bills: bool = False
    """It may hold only some of an encounter's codes. A stored one goes only if a `no_code` row names it."""
    complete: frozenset[str] = frozenset()
    """The tables of which it holds every row, so that what it lacks is removed."""
    id_prefixes: Mapping[str, str] = field(default_factory=dict)
    """By staged column, what goes before each id to keep it apart from another source's."""
    modified_at: datetime | None = None
    """When the newest of its files was written, in UTC."""


def staged_rows(parsed: Parsed[StagedRow]) -> Iterator[StagedRow]:
    """Every row of a file with its line, so that the summary can account for each."""
    for line, row in parsed:
        row = row or {"kind": "blank"}
        row["line"] = line
        yield row


def note_text(body: str) -> StagedRow:
    """The text columns for a note as its source holds it: markup is converted, and a word such as NULL is no text."""
    if (word := body.strip()) and len(word) < 10 and word in MISSING:
        return {**exact_text(""), "written": word}
    try:
        return exact_text(plain_text(body) if len(body) <= MAX_NOTE_CHARS else body)
    except InputError as error:
        raise BadCell(str(error).removesuffix(".")) from None


def exact_text(text: str) -> StagedRow:
    """The text columns for a text that offsets point into. With its hash, finding what changed reads no note."""
    if len(text) > MAX_NOTE_CHARS:
        raise BadCell(f"the note is longer than the limit of {MAX_NOTE_CHARS:,} characters")
    digest = hashlib.sha256(text.encode()).hexdigest()[:32]
    return {"text": text or None, "text_hash": digest, "text_length": len(text)}


def code_columns(code: Code) -> StagedRow:
    return {"system": code.system, "code": code.code}


def public_titles(codes: Iterable[Code]) -> Iterator[StagedRow]:
    for code in codes:
        if title := title_of(code):
            yield {"kind": "public_title", **code_columns(code), "title": title}


def record_batches(file: SourceFile) -> Iterator[pa.RecordBatch]:
    """A file's rows in batches of bounded size. A row that names no file gets this one's name.

    A bad file ends in a `problem` row, because Spark would retry, log and wrap an exception.
    """
    rows: list[StagedRow] = []
    chars = 0
    try:
        for row in file.rows():
            row.setdefault("file", file.name)
            rows.append(row)
            chars += row.get("text_length") or 0
            if len(rows) >= _BATCH_ROWS or chars >= _BATCH_CHARS:
                yield pa.RecordBatch.from_pylist(rows, SCHEMA)
                rows, chars = [], 0
    except InputError as error:
        rows = [{"file": file.name, "kind": "problem", "problem": str(error)}]
    yield pa.RecordBatch.from_pylist(rows, SCHEMA)
