"""A hospital's own tables, by a column mapping."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from medcode_spark.errors import InputError
from medcode_spark.settings import one_or_many, read_definition
from medcode_spark.sources.formats.tables import files_below
from medcode_spark.sources.inputs import catalog_input, inputs_at, last_modified
from medcode_spark.sources.mapping import BilledCodes, Encounters, Mapped, Merges, Notes, Patients
from medcode_spark.sources.mapping_keys import FileKeys
from medcode_spark.sources.rows import Source, SourceFile, SourceTable
from medcode_spark.storage import Location, PathLike

_Many = BeforeValidator(one_or_many)
_IdColumn = Literal["note_id", "encounter_id", "patient_id"]


def _for_each_id(prefix: Any) -> Any:
    return dict.fromkeys(("note_id", "encounter_id", "patient_id"), prefix) if isinstance(prefix, str) else prefix


def _without_spaces(prefix: str) -> str:
    if not re.fullmatch(r"\S{1,40}", prefix):
        raise ValueError("use up to 40 characters, with no spaces")
    return prefix


class TableMapping(FileKeys):
    """A whole mapping."""

    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] = "table"
    complete: bool = False
    id_prefix: Annotated[
        dict[_IdColumn, Annotated[str, AfterValidator(_without_spaces)]], BeforeValidator(_for_each_id)
    ] = Field(default_factory=dict)
    notes: Annotated[tuple[Notes, ...], _Many] = ()
    encounters: Annotated[tuple[Encounters, ...], _Many] = ()
    patients: Annotated[tuple[Patients, ...], _Many] = ()
    billed_codes: Annotated[tuple[BilledCodes, ...], _Many] = ()
    merges: Annotated[tuple[Merges, ...], _Many] = ()

    def parts(self) -> list[Mapped]:
        """Each table, with the keys from the top that it does not set itself."""
        parts: list[Mapped] = [*self.patients, *self.merges, *self.encounters, *self.notes, *self.billed_codes]
        return [part.model_copy(update=self._inherited_by(part)) for part in parts]

    def _inherited_by(self, part: Mapped) -> dict[str, Any]:
        # A table's own order would count for nothing under a format from the top.
        keys = FileKeys.model_fields.keys() - ({"date_format"} if part.date_order else set())
        return {key: getattr(part, key) or getattr(self, key) for key in keys}


def table_source(mapping: PathLike | Mapping[str, Any]) -> Source:
    """The tables that a mapping names. A relative path starts from the mapping's own folder."""
    chosen, folder = read_definition(TableMapping, mapping, "mapping")
    if not (parts := chosen.parts()):
        raise InputError("The mapping names no table. Give notes, encounters, patients, billed_codes or merges.")
    complete = frozenset(table for table in ("notes", "billed_codes") if chosen.complete and getattr(chosen, table))
    prefixes = {str(column): prefix for column, prefix in chosen.id_prefix.items()}
    return replace(mapped_source(chosen.name, parts, folder), complete=complete, id_prefixes=prefixes)


def mapped_source(name: str, parts: list[Mapped], folder: Location) -> Source:
    files: list[SourceFile | SourceTable] = []
    uses = Counter[str]()
    for part in parts:
        for file in _inputs(part, folder):
            uses[file.name] += 1  # one file can be mapped twice, and the summary counts each use apart
            files.append(replace(file, name=f"{file.name} ({uses[file.name]})") if uses[file.name] > 1 else file)
    # A table that Spark reads is as new as the moment of reading, so the files beside it cannot date the export.
    all_files = all(isinstance(file, SourceFile) for file in files)
    places = [folder.resolve(part.path) for part in parts if part.path and all_files]
    notes = [part for part in parts if isinstance(part, Notes)]
    return Source(
        name,
        tuple(files),
        mapped=True,
        notes_lack_patients=any(part.patient_id is None for part in notes),
        split_notes=any(part.line for part in notes),
        modified_at=last_modified(file for place in places for file in files_below(place)),
    )


def _inputs(part: Mapped, folder: Location) -> list[SourceFile | SourceTable]:
    if part.path:
        return inputs_at(folder.resolve(part.path), part.parser(), part.file_options())
    return [catalog_input(part.table or "", part.parser())]


def find_table(folders: Iterable[Location], table: str, *, required: bool = False) -> str | None:
    """The path of a table that goes by a standard name, in any letter case and format."""
    searched = list(folders)
    named = re.compile(rf"{table}([-_ ]?\(?\d+\)?)?(\..*)?", re.IGNORECASE)  # NOTE_2.csv must not be passed over
    found = [file for folder in searched for file in folder.children() if named.fullmatch(file.name)]
    if len(found) > 1:
        raise InputError(
            f"There are both {found[0]} and {found[1]}. Keep only the current one or, if they are parts of one table, "
            f"put them in a folder named {table}."
        )
    if required and not found:
        raise InputError(f"{searched[0]} has no {table} table. If the export has no such rows, give its header alone.")
    return found[0].uri if found else None
