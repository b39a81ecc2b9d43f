"""Which column of a hospital's tables means what, and how each of their rows becomes a staged row."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from medcode_spark.codes.catalogue import catalogue
from medcode_spark.codes.systems import parse_code, system_named
from medcode_spark.codes.titles import title_of
from medcode_spark.errors import InputError
from medcode_spark.settings import Settings, one_or_many
from medcode_spark.sources.cells import AmbiguousDate, BadCell, Cells, DateOrder
from medcode_spark.sources.inputs import Reading
from medcode_spark.sources.rows import Row, text_columns

_SEXES = {"m": "M", "male": "M", "8507": "M", "f": "F", "female": "F", "8532": "F"}
_FACTS = ("encounter_class", "service", "payer", "discharge_status")


def _system(name: str) -> str:
    try:
        return system_named(name)
    except InputError as error:
        raise ValueError(str(error).rstrip(".")) from None


Column = Annotated[str, AfterValidator(lambda name: name.strip().lower())]
Columns = Annotated[tuple[Column, ...], BeforeValidator(one_or_many)]
"""The first that has a value counts."""
System = Annotated[str, AfterValidator(_system)]


class Mapped(Settings):
    path: str | None = None
    table: str | None = None
    date_order: DateOrder | None = None
    column_fields: ClassVar[tuple[str, ...]]

    @model_validator(mode="after")
    def _has_one_place(self) -> "Mapped":
        if (self.path is None) == (self.table is None):
            raise ValueError("give either `path` or `table`")
        return self

    def reading(self) -> Reading:
        return Reading(list(dict.fromkeys(self._columns())), self.convert)

    def convert(self, cells: Cells) -> Row:
        raise NotImplementedError

    def _columns(self) -> Iterator[str]:
        for name in self.column_fields:
            yield from one_or_many(getattr(self, name) or ())

    def _time(self, cells: Cells, columns: Columns) -> datetime | None:
        try:
            return next(filter(None, (cells.time(column, self.date_order) for column in columns)), None)
        except AmbiguousDate as error:
            raise BadCell(f"{error}. In a mapping for `ingest table`, set `date_order` to dmy or mdy") from None


class Retraction(Settings):
    column: Column
    values: Annotated[frozenset[Column], BeforeValidator(one_or_many)]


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
    column_fields = ("note_id", "encounter_id", "text", "patient_id", "category", "written_at", "updated_at", "line")

    def convert(self, cells: Cells) -> Row:
        updated_at = self._time(cells, self.updated_at)
        if self.retracted and _value(cells, self.retracted.column) in self.retracted.values:
            return {"kind": "marked_as_error", "note_id": cells.id(self.note_id), "updated_at": updated_at}
        return {
            "kind": "note",
            "note_id": cells.id(self.note_id),
            "encounter_id": cells.optional_id(self.encounter_id),
            "patient_id": self.patient_id and cells.id(self.patient_id),
            "category": next(filter(None, map(cells.text, self.category)), None),
            "at": self._time(cells, self.written_at),
            "updated_at": updated_at,
            "part": cells.number(self.line),
            **text_columns(cells.raw(self.text)),
        }

    def _columns(self) -> Iterator[str]:
        yield from super()._columns()
        yield from [self.retracted.column] if self.retracted else ()


class Encounters(Mapped):
    encounter_id: Column
    patient_id: Column
    started_at: Columns = ()
    ended_at: Columns = ()
    encounter_class: Column | None = None
    service: Column | None = None
    payer: Column | None = None
    discharge_status: Column | None = None
    column_fields = ("encounter_id", "patient_id", "started_at", "ended_at", *_FACTS)

    def convert(self, cells: Cells) -> Row:
        ids = {"encounter_id": cells.id(self.encounter_id), "patient_id": cells.id(self.patient_id)}
        times = {"at": self._time(cells, self.started_at), "until": self._time(cells, self.ended_at)}
        facts = {name: cells.text(getattr(self, name)) for name in _FACTS}
        return {"kind": "encounter", **ids, **times, **facts}


class Patients(Mapped):
    patient_id: Column
    sex: Column | None = None
    born_at: Columns = ()
    died_at: Columns = ()
    column_fields: ClassVar[tuple[str, ...]] = ("patient_id", "sex", "born_at", "died_at")

    def convert(self, cells: Cells) -> Row:
        sex = self.sex and _SEXES.get(_value(cells, self.sex), cells.text(self.sex))
        times = {"at": self._time(cells, self.born_at), "until": self._time(cells, self.died_at)}
        return {"kind": "patient", "patient_id": cells.id(self.patient_id), "sex": sex, **times}


class SystemColumn(Settings):
    column: Column
    values: dict[Column, Annotated[System | None, BeforeValidator(lambda name: None if name == "skip" else name)]]


class BilledCodes(Mapped):
    encounter_id: Column
    code: Column
    system: SystemColumn | Annotated[tuple[System, ...], BeforeValidator(one_or_many), Field(min_length=1)]
    """Of several, a code's spelling decides."""
    patient_id: Column | None = None
    rank: Column | None = None
    poa: Column | None = None
    codes_as_written: bool = False
    column_fields = ("encounter_id", "code", "patient_id", "rank", "poa")

    @property
    def systems(self) -> list[str]:
        named = self.system.values.values() if isinstance(self.system, SystemColumn) else self.system
        return sorted(set(filter(None, named)))

    def convert(self, cells: Cells) -> Row:
        row: Row = {"encounter_id": cells.id(self.encounter_id), "patient_id": cells.optional_id(self.patient_id)}
        row["speaks_for"], written = self.systems, cells.text(self.code)
        if written is None:
            return {"kind": "no_code", **row, "rank": cells.number(self.rank)}
        if (system := self._system_of(cells, written)) is None or (code := cells.code(self.code, system)) is None:
            return {"kind": "other_system", **row}
        row |= {"written": None if self.codes_as_written else written, "title": title_of(code)}
        row["poa"] = poa if (poa := _value(cells, self.poa or "").upper()) in ("Y", "N", "U", "W") else None
        return {"kind": "code", **row, **code._asdict(), "rank": cells.number(self.rank)}

    def _system_of(self, cells: Cells, written: str) -> str | None:
        if isinstance(self.system, SystemColumn):
            if (value := _value(cells, self.system.column)) not in self.system.values:
                known = ", ".join(self.system.values)
                raise BadCell(
                    f"{self.system.column.upper()} is none of {known}. Add it to `values`, with a system or skip"
                )
            return self.system.values[value]
        fitting = self._fitting(written)
        if len(fitting) > 1:
            raise BadCell(f"{self.code.upper()} is a code of both {' and '.join(fitting)}. Say which with `system`")
        return (fitting or self.system)[0]

    def _fitting(self, written: str) -> list[str]:
        codes = [code for system in self.systems if (code := parse_code(system, written))]
        listed = [code for code in codes if code in catalogue(code.system)] if len(codes) > 1 else []
        return [code.system for code in listed or codes]

    def _columns(self) -> Iterator[str]:
        yield from super()._columns()
        yield from [self.system.column] if isinstance(self.system, SystemColumn) else ()


class Titles(Mapped):
    code: Column
    title: Column
    system: SystemColumn
    column_fields = ("code", "title")

    def convert(self, cells: Cells) -> Row:
        system, title = self.system.values.get(_value(cells, self.system.column)), cells.text(self.title)
        code = system and parse_code(system, cells.raw(self.code))
        return {"kind": "title", **code._asdict(), "title": title} if code and title else {"kind": "blank"}

    def _columns(self) -> Iterator[str]:
        return iter([self.code, self.title, self.system.column])


def _value(cells: Cells, column: str) -> str:
    """As a mapping would spell it, whatever case or type the table has."""
    text = (cells.text(column) or "").lower()
    whole, dot, fraction = text.partition(".")
    return whole if dot and whole.isdigit() and not fraction.strip("0") else text
