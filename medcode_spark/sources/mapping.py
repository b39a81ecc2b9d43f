"""Which column of a hospital's tables means what, and how each of their rows becomes a staged row."""

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from medcode_spark.codes.systems import parse_code
from medcode_spark.codes.titles import title_of
from medcode_spark.records import Code
from medcode_spark.settings import one_or_many
from medcode_spark.sources.facts import (
    ENCOUNTER_CLASSES,
    PRESENT_ON_ADMISSION,
    SEXES,
    EncounterClass,
    PresentOnAdmission,
)
from medcode_spark.sources.formats.cells import NULL_WORDS, BadCell, Cells, RowParser
from medcode_spark.sources.formats.dates import DateStyle
from medcode_spark.sources.formats.tables import FileOptions
from medcode_spark.sources.formats.text_files import UTF_8
from medcode_spark.sources.labels import is_code, is_listed, label_in
from medcode_spark.sources.mapping_keys import (
    CodedColumn,
    Column,
    Columns,
    FileKeys,
    Retraction,
    System,
    column_or_coded,
)
from medcode_spark.sources.rows import StagedRow, code_columns, note_text

_ID_KEYS = ("note_id", "encounter_id", "patient_id", "former_id")


class Mapped(FileKeys):
    """One table of a mapping."""

    path: str | None = None
    table: str | None = None
    sheet: str | None = None
    column_keys: ClassVar[tuple[str, ...]]
    """The keys that name columns."""
    optional_columns: ClassVar[tuple[str, ...]] = ()
    """For a standard's table: columns that are read if they are there."""

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if (self.path is None) == (self.table is None):
            raise ValueError("give either `path` or `table`")
        return self

    def convert(self, cells: Cells) -> StagedRow:
        raise NotImplementedError

    def parser(self) -> RowParser[StagedRow]:
        required = [name for name in dict.fromkeys(self._columns()) if name not in self.optional_columns]
        ids = [column for key in _ID_KEYS if (column := getattr(self, key, None))]
        return RowParser(required, self.convert, self.optional_columns, ids)

    def file_options(self) -> FileOptions:
        return FileOptions(self.encoding or UTF_8, self.quoting, self.sheet)

    def _columns(self) -> Iterator[str]:
        for key in self.column_keys:
            named = getattr(self, key)
            yield from [named.column] if isinstance(named, CodedColumn | Retraction) else one_or_many(named or ())

    @cached_property
    def _dates(self) -> DateStyle:
        return DateStyle(self.date_order, self.date_format)

    def _time(self, cells: Cells, columns: Columns) -> datetime | None:
        for column in columns:
            if time := cells.time(column, self._dates):
                return time
        return None


class Notes(Mapped):
    note_id: Column
    encounter_id: Column
    text: Column
    patient_id: Column | None = None
    category: Columns = ()
    written_at: Columns = ()
    updated_at: Columns = ()
    line: Column | None = None
    retracted: Retraction | None = None
    column_keys = (
        *("note_id", "encounter_id", "text", "patient_id", "category"),
        *("written_at", "updated_at", "line", "retracted"),
    )

    def convert(self, cells: Cells) -> StagedRow:
        row: StagedRow = {"note_id": cells.id(self.note_id), "encounter_id": cells.optional_id(self.encounter_id)}
        if self.updated_at:
            row["updated_at"] = next(filter(None, (cells.instant(name, self._dates) for name in self.updated_at)), None)
        if self.retracted and cells.keyword(self.retracted.column) in self.retracted.values:
            return {"kind": "marked_as_error", **row}
        return {
            "kind": "note",
            **row,
            "patient_id": self.patient_id and cells.id(self.patient_id),
            "category": next(filter(None, map(cells.text, self.category)), None),
            "at": self._time(cells, self.written_at),
            **self._text(cells),
        }

    def _text(self, cells: Cells) -> StagedRow:
        text = cells.raw(self.text)
        if (part := cells.number(self.line)) is None:
            return note_text(text)
        # Markup may span parts, so it waits until they are joined. "None" can be a true line of a note.
        if (word := text.strip()) in NULL_WORDS:
            return {"part": part, "text": "", "written": word}
        return {"part": part, "text": text, "text_length": len(text)}


class Encounters(Mapped):
    encounter_id: Column
    patient_id: Column
    started_at: Columns = ()
    ended_at: Columns = ()
    encounter_class: Annotated[CodedColumn[EncounterClass] | None, BeforeValidator(column_or_coded)] = None
    service: Columns = ()
    payer: Columns = ()
    discharge_status: Columns = ()
    column_keys = (
        *("encounter_id", "patient_id", "started_at", "ended_at"),
        *("encounter_class", "service", "payer", "discharge_status"),
    )

    def convert(self, cells: Cells) -> StagedRow:
        classes, wanted = self.encounter_class, "inpatient, outpatient, emergency"
        return {
            "kind": "encounter",
            "encounter_id": cells.id(self.encounter_id),
            "patient_id": cells.id(self.patient_id),
            "at": self._time(cells, self.started_at),
            "until": self._time(cells, self.ended_at),
            "encounter_class": classes.meaning(cells, ENCOUNTER_CLASSES, wanted) if classes else None,
            "service": _first_text(cells, self.service),
            "payer": _first_text(cells, self.payer),
            "discharge_status": _first_text(cells, self.discharge_status),
        }


class Patients(Mapped):
    patient_id: Column
    sex: Column | None = None
    born_at: Columns = ()
    died_at: Columns = ()
    column_keys = ("patient_id", "sex", "born_at", "died_at")

    def convert(self, cells: Cells) -> StagedRow:
        return {
            "kind": "patient",
            "patient_id": cells.id(self.patient_id),
            "sex": SEXES.get(cells.keyword(self.sex), cells.text(self.sex)),
            "at": self._time(cells, self.born_at),
            "until": self._time(cells, self.died_at),
        }


class Merges(Mapped):
    former_id: Column
    patient_id: Column
    column_keys = ("former_id", "patient_id")

    def convert(self, cells: Cells) -> StagedRow:
        return {"kind": "merge", "former_id": cells.id(self.former_id), "patient_id": cells.id(self.patient_id)}


class BilledCodes(Mapped):
    encounter_id: Column
    code: Column
    system: CodedColumn[System] | Annotated[tuple[System, ...], BeforeValidator(one_or_many), Field(min_length=1)]
    """Of several, a code's spelling decides."""
    patient_id: Column | None = None
    rank: Column | None = None
    poa: Annotated[CodedColumn[PresentOnAdmission] | None, BeforeValidator(column_or_coded)] = None
    codes_as_written: bool = False
    column_keys = ("encounter_id", "code", "patient_id", "rank", "poa")

    @cached_property
    def systems(self) -> list[str]:
        named = self.system.values.values() if isinstance(self.system, CodedColumn) else self.system
        return sorted(set(filter(None, named)))

    def convert(self, cells: Cells) -> StagedRow:
        row: StagedRow = {
            "encounter_id": cells.id(self.encounter_id),
            "patient_id": cells.optional_id(self.patient_id),
            "speaks_for": self.systems,
            "rank": cells.number(self.rank),
        }
        if (written := cells.text(self.code)) is None:
            return {"kind": "no_code", **row, "written": cells.raw(self.code).strip() or None}
        system = self._system_of(cells, written)
        if not (code := system and label_in(cells, self.code, system, trusted=self.codes_as_written)):
            return {"kind": "other_system", **row}
        row["written"] = None if self.codes_as_written else written
        row["poa"] = self.poa.meaning(cells, PRESENT_ON_ADMISSION, "Y, N, U, W") if self.poa else None
        return {"kind": "code", **row, **code_columns(code), "title": title_of(code)}

    def _system_of(self, cells: Cells, written: str) -> str | None:
        if isinstance(self.system, CodedColumn):
            return self.system.meaning(cells, {}, "a system")
        if len(self.systems) == 1:
            return self.systems[0]
        fitting = [code.system for code in fitting_codes(self.systems, written)]
        if len(fitting) > 1:
            raise BadCell(f"{self.code.upper()} is a code of both {' and '.join(fitting)}. Say which with `system`")
        return (fitting or self.system)[0]

    def _columns(self) -> Iterator[str]:
        yield from super()._columns()
        yield from [self.system.column] if isinstance(self.system, CodedColumn) else ()


class Titles(Mapped):
    code: Column
    title: Column
    system: CodedColumn[System]
    column_keys = ("code", "title", "system")

    def convert(self, cells: Cells) -> StagedRow:
        system, title = self.system.values.get(cells.keyword(self.system.column)), cells.text(self.title)
        code = system and parse_code(system, cells.raw(self.code))
        return {"kind": "title", **code_columns(code), "title": title} if code and title else {"kind": "blank"}


def fitting_codes(systems: list[str], written: str) -> list[Code]:
    """What a spelling can be among these systems. A code that its system lists wins over one that it might."""
    codes = [code for system in systems if (code := parse_code(system, written)) and is_code(code, written)]
    listed = [code for code in codes if is_listed(code)] if len(codes) > 1 else []
    return listed or codes


def _first_text(cells: Cells, columns: Columns) -> str | None:
    """pandas writes the status 1 as 1.0 in a column that has gaps."""
    text = next(filter(None, map(cells.text, columns)), None)
    return text.removesuffix(".0") if text and text.removesuffix(".0").isdigit() else text
