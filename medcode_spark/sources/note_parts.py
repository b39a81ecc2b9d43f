"""Joins a note that is split over rows, as Epic Clarity writes a long one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING

import pyarrow as pa

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import BadCell, located
from medcode_spark.sources.formats.text_files import MAX_NOTE_CHARS
from medcode_spark.sources.rows import SourceFile, StagedRow, note_text, record_batches

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def join_parts(staged: "DataFrame") -> "DataFrame":
    """The staged rows with each split note made whole, in whatever order, files and partitions its rows came."""
    from pyspark.sql import functions as F

    def join(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rows = (row for batch in batches for row in batch.to_pylist())
        return record_batches(SourceFile("notes", lambda: joined_notes(rows)))

    # The other rows are spread out too. To leave them behind, Spark would read every file twice.
    together = staged.repartition(F.coalesce("note_id", "encounter_id", "patient_id"))
    return together.sortWithinPartitions("note_id", "part").mapInArrow(join, staged.schema)


def joined_notes(rows: Iterable[StagedRow]) -> Iterator[StagedRow]:
    """Of a note's parts, the first gets the whole text and the others become `continuation` rows.

    `rows` must be sorted by note and part. Those that are no part of a note pass through.
    """
    for note_id, group in groupby(rows, lambda row: None if row.get("part") is None else row["note_id"]):
        if note_id is None:
            yield from group
            continue
        for version in _versions(_within_limit(group)):
            yield from _joined(version)


def _within_limit(parts: Iterable[StagedRow]) -> list[StagedRow]:
    kept, chars = [], 0
    for part in parts:
        kept.append(part)
        chars += part.get("text_length") or 0
        if chars > MAX_NOTE_CHARS:
            raise InputError(f"{_place(part)}: the note is longer than the limit of {MAX_NOTE_CHARS:,} characters.")
    return kept


def _versions(parts: list[StagedRow]) -> Iterable[list[StagedRow]]:
    """If a line comes twice, the export may hold several versions of the note, which `updated_at` tells apart."""
    if len({(part["part"], part.get("updated_at")) for part in parts}) == len({part["part"] for part in parts}):
        return [parts]
    versions: dict[datetime | None, list[StagedRow]] = defaultdict(list)
    for part in parts:
        versions[part.get("updated_at")].append(part)
    return versions.values()


def _joined(parts: list[StagedRow]) -> Iterator[StagedRow]:
    lines: dict[int, StagedRow] = {}
    for part in parts:
        if (earlier := lines.setdefault(part["part"] or 0, part))["text"] != part["text"]:
            raise InputError(
                f"{_place(earlier)} and {_place(part)} are the same `line` of one note but differ. "
                "Keep only the current row."
            )
    first = parts[0]
    for expected, (number, part) in enumerate(lines.items(), min(1, *lines)):
        if number != expected:
            raise InputError(f"{_place(part)}: the note lacks its `line` {expected}. Export all of a note's rows.")
    try:
        text = note_text("".join(part["text"] or "" for part in lines.values()))
    except BadCell as error:
        raise InputError(f"{_place(first)}: {error}.") from None
    yield {
        **first,
        "part": None,
        "written": None if text["text"] else first.get("written"),
        "patient_id": _agreed(parts, [part.get("patient_id") for part in parts], "patients"),
        "encounter_id": _agreed(parts, [part.get("encounter_id") for part in parts], "encounters"),
        "category": next(filter(None, (part.get("category") for part in parts)), None),
        "at": next(filter(None, (part.get("at") for part in parts)), None),
        "updated_at": max(filter(None, (part.get("updated_at") for part in parts)), default=None),
        **text,
    }
    for part in parts[1:]:
        is_repeat = lines[part["part"] or 0] is not part
        yield {"file": part["file"], "line": part["line"], "kind": "duplicate" if is_repeat else "continuation"}


def _agreed(parts: list[StagedRow], ids: list[str | None], what: str) -> str | None:
    """The one id that the parts have. A part may leave it out."""
    places = {own: part for own, part in zip(ids, parts, strict=True) if own}
    if len(places) > 1:
        one, other, *_ = map(_place, places.values())
        raise InputError(f"{one} and {other} give one note to two {what}. Correct one of them.")
    return next(iter(places), None)


def _place(part: StagedRow) -> str:
    return located(part["file"], part["line"])
