"""A hospital's own tables, by a column mapping."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from medcode_spark.errors import InputError
from medcode_spark.settings import Settings, one_or_many, read_definition
from medcode_spark.sources.cells import DateOrder
from medcode_spark.sources.inputs import catalog_input, inputs_at
from medcode_spark.sources.mapping import BilledCodes, Encounters, Mapped, Notes, Patients
from medcode_spark.sources.rows import Source, SourceFile, SourceTable
from medcode_spark.storage import Location, PathLike

_Many = BeforeValidator(one_or_many)


class TableMapping(Settings):
    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] = "table"
    date_order: DateOrder | None = None
    complete: bool = False
    notes: Annotated[tuple[Notes, ...], _Many] = ()
    encounters: Annotated[tuple[Encounters, ...], _Many] = ()
    patients: Annotated[tuple[Patients, ...], _Many] = ()
    billed_codes: Annotated[tuple[BilledCodes, ...], _Many] = ()


def table_source(mapping: PathLike | Mapping[str, Any]) -> Source:
    """A relative path starts from the mapping's own folder."""
    chosen, folder = read_definition(TableMapping, mapping, "mapping")
    parts: list[Mapped] = [*chosen.patients, *chosen.encounters, *chosen.notes, *chosen.billed_codes]
    if not parts:
        raise InputError("The mapping names no table. Give notes, encounters, patients or billed_codes.")
    parts = [part.model_copy(update={"date_order": part.date_order or chosen.date_order}) for part in parts]
    complete = {table for table in ("notes", "billed_codes") if chosen.complete and getattr(chosen, table)}
    return replace(mapped_source(chosen.name, parts, folder), complete=frozenset(complete))


def mapped_source(name: str, parts: Iterable[Mapped], folder: Location) -> Source:
    files: list[SourceFile | SourceTable] = []
    uses, lacks_patients = Counter[str](), False
    for part in parts:
        lacks_patients |= isinstance(part, Notes) and part.patient_id is None
        reading = part.reading()
        for file in (
            inputs_at(folder.resolve(part.path), reading) if part.path else [catalog_input(part.table or "", reading)]
        ):
            uses[file.name] += 1  # one file can be mapped twice, and the summary counts each use apart
            files.append(replace(file, name=f"{file.name} ({uses[file.name]})") if uses[file.name] > 1 else file)
    return Source(name, tuple(files), mapped=True, notes_lack_patients=lacks_patients)


def find_table(folders: Iterable[Location], table: str, *, required: bool = False) -> str | None:
    """The path of a table that goes by a standard name, in any letter case and format."""
    searched = list(folders)
    found = [file for folder in searched for file in folder.children() if file.name.lower().partition(".")[0] == table]
    if len(found) > 1:
        raise InputError(f"There are both {found[0]} and {found[1]}. Keep only the current one.")
    if required and not found:
        raise InputError(f"{searched[0]} has no {table} table. If the export has no such rows, give its header alone.")
    return found[0].uri if found else None
