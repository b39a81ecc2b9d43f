"""MIMIC-III's CSV files."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from medcode_spark.codes.titles import cms_titles
from medcode_spark.errors import InputError
from medcode_spark.records import SYNTHETIC_MARKER, Code
from medcode_spark.sources.formats.cells import BadCell, Cells, RowParser
from medcode_spark.sources.formats.tables import FileOptions, files_below, table_files
from medcode_spark.sources.inputs import last_modified, read_staged
from medcode_spark.sources.mimic_services import discharging_services
from medcode_spark.sources.rows import Source, SourceFile, StagedRow, code_columns, note_text, public_titles
from medcode_spark.sources.screening import ROWS_THAT_SHOW_A_BLANK_COLUMN, blank_column
from medcode_spark.sources.splits import split_files
from medcode_spark.sources.table import find_table
from medcode_spark.storage import Location, PathLike

_NOTE_COLUMNS = ("row_id", "subject_id", "hadm_id", "chartdate", "charttime", "category", "iserror", "text")
_CODE_COLUMNS = ("subject_id", "hadm_id", "seq_num", "icd9_code")
_REQUIRED_TABLES = ("NOTEEVENTS", "DIAGNOSES_ICD", "PROCEDURES_ICD")
# One or two such codes can be retired ones, as 707.0 is beside 070.70.
_CODES_THAT_SHOW_LOST_ZEROS = 3


def mimic3_source(path: PathLike, splits: PathLike | None = None) -> Source:
    """A folder of MIMIC-III's files, and perhaps one of published split files."""
    folder = Location.of(path)
    if not folder.is_folder():
        raise InputError(f"{folder} is not a folder. Give the folder that holds NOTEEVENTS.csv(.gz).")
    readers: dict[str, Callable[[Location], Iterator[StagedRow]]] = {
        "NOTEEVENTS": _notes,
        "DIAGNOSES_ICD": partial(_billed_codes, "ICD9CM"),
        "PROCEDURES_ICD": partial(_billed_codes, "ICD9Proc"),
        "D_ICD_DIAGNOSES": partial(_dictionary, "ICD9CM"),
        "D_ICD_PROCEDURES": partial(_dictionary, "ICD9Proc"),
        "ADMISSIONS": partial(_admissions, discharging_services([folder])),
        "PATIENTS": _patients,
    }
    found = {table: file for table in readers if (file := _find(folder, table))}
    files = [SourceFile(file.name, partial(readers[table], file)) for table, file in found.items()]
    return Source(
        "synthetic" if (folder / SYNTHETIC_MARKER).exists() else "mimic3",
        (*files, *(split_files(Location.of(splits)) if splits else ())),
        modified_at=last_modified(file for place in found.values() for file in files_below(place)),
    )


def _find(folder: Location, table: str) -> Location | None:
    """The file under its published name wins over a copy in another format."""
    published = [file for file in folder.children() if file.name.upper() in (f"{table}.CSV", f"{table}.CSV.GZ")]
    if len(published) == 1:
        return published[0]
    if path := find_table([folder], table):
        return Location.of(path)
    if table in _REQUIRED_TABLES:
        raise InputError(
            f"{folder} has no {table}.csv or {table}.csv.gz. "
            "If the export has no such rows, add the file with its header alone."
        )
    return None


def _read(
    place: Location, required: Sequence[str], convert: Callable[[Cells], StagedRow], optional: Sequence[str] = ()
) -> Iterator[StagedRow]:
    ids = [column for column in required if column.endswith("_id")]
    return read_staged(table_files(place), RowParser(required, convert, optional, ids), FileOptions())


def _note(cells: Cells) -> StagedRow:
    if cells.number("iserror") not in (None, 0, 1):
        raise BadCell("ISERROR is not 1, 0 or empty")
    if cells.number("iserror"):
        return {"kind": "marked_as_error", "note_id": cells.id("row_id")}
    return {
        "kind": "note",
        "note_id": cells.id("row_id"),
        "encounter_id": cells.optional_id("hadm_id"),
        "patient_id": cells.id("subject_id"),
        "category": cells.text("category"),
        "at": cells.time("charttime") or cells.time("chartdate"),
        **note_text(cells.raw("text")),
    }


def _notes(file: Location) -> Iterator[StagedRow]:
    notes = chars = 0
    for row in _read(file, _NOTE_COLUMNS, _note):
        notes += row["kind"] == "note"
        chars += row.get("text_length", 0)
        yield row
    if notes >= ROWS_THAT_SHOW_A_BLANK_COLUMN and not chars:
        raise blank_column(file, "TEXT")


def _admissions(services: dict[str, str], file: Location) -> Iterator[StagedRow]:
    def convert(cells: Cells) -> StagedRow:
        return {
            "kind": "encounter",
            "encounter_id": cells.id("hadm_id"),
            "patient_id": cells.id("subject_id"),
            "at": cells.time("admittime"),
            "until": cells.time("dischtime"),
            "encounter_class": "inpatient",
            "service": services.get(cells.id("hadm_id")),
            "payer": cells.text("insurance"),
            "discharge_status": cells.text("discharge_location"),
        }

    required = ("subject_id", "hadm_id", "admittime", "dischtime")
    return _read(file, required, convert, optional=("insurance", "discharge_location"))


def _patients(file: Location) -> Iterator[StagedRow]:
    def convert(cells: Cells) -> StagedRow:
        return {
            "kind": "patient",
            "patient_id": cells.id("subject_id"),
            "sex": cells.text("gender"),
            "at": cells.time("dob"),
            "until": cells.time("dod"),
        }

    return _read(file, ("subject_id", "gender", "dob"), convert, optional=("dod",))


def _billed_codes(system: str, file: Location) -> Iterator[StagedRow]:
    seen: set[Code] = set()
    ranked_without_code = 0  # a stay that has no codes has no SEQ_NUM either

    def convert(cells: Cells) -> StagedRow:
        nonlocal ranked_without_code
        row: StagedRow = {"encounter_id": cells.id("hadm_id"), "patient_id": cells.id("subject_id"), "system": system}
        if (code := cells.code("icd9_code", system)) is None:
            ranked_without_code += cells.text("seq_num") is not None
            return {"kind": "no_code", **row, "written": cells.raw("icd9_code").strip() or None}
        seen.add(code)
        return {"kind": "code", **row, "code": code.code, "rank": cells.number("seq_num")}

    yield from _read(file, _CODE_COLUMNS, convert)
    if ranked_without_code >= ROWS_THAT_SHOW_A_BLANK_COLUMN and not seen:
        raise blank_column(file, "ICD9_CODE")
    _refuse_lost_zeros(file, system, {code.code.replace(".", "") for code in seen})
    yield from public_titles(seen)


def _dictionary(system: str, file: Location) -> Iterator[StagedRow]:
    seen: set[str] = set()

    def convert(cells: Cells) -> StagedRow:
        code, title = cells.code("icd9_code", system), cells.text("long_title")
        if code is None or title is None:
            return {"kind": "blank"}
        seen.add(code.code.replace(".", ""))
        return {"kind": "title", **code_columns(code), "title": title}

    yield from _read(file, ("icd9_code", "long_title"), convert)
    _refuse_lost_zeros(file, system, seen)


def _refuse_lost_zeros(file: Location, system: str, undotted: set[str]) -> None:
    """A spreadsheet turns 0389, septicaemia, into 389, which would be read as hearing loss."""
    known = cms_titles(system)
    suspect = sorted(code for code in undotted - known.keys() if f"0{code}" in known or f"00{code}" in known)
    if len(suspect) >= _CODES_THAT_SHOW_LOST_ZEROS and not any(code.startswith("0") for code in undotted):
        raise InputError(
            f"{file}: codes such as {suspect[0]} have lost their leading zeros, as in a spreadsheet. "
            "Export ICD9_CODE again as text."
        )
