"""MIMIC-III's CSV files."""

from collections.abc import Callable, Iterator
from functools import partial

from medcode_spark.codes.titles import cms_titles
from medcode_spark.errors import InputError
from medcode_spark.records import SYNTHETIC_MARKER, Code
from medcode_spark.sources.cells import BadCell, Cells
from medcode_spark.sources.delimited import read_with_header
from medcode_spark.sources.rows import Row, Source, SourceFile, public_titles, text_columns
from medcode_spark.sources.screening import ROWS_THAT_SHOW_A_BLANK_COLUMN, blank_column
from medcode_spark.sources.splits import split_files
from medcode_spark.storage import Location, PathLike

_NOTE_COLUMNS = ("row_id", "subject_id", "hadm_id", "chartdate", "charttime", "category", "iserror", "text")
_CODE_COLUMNS = ("subject_id", "hadm_id", "seq_num", "icd9_code")
_REQUIRED_TABLES = ("NOTEEVENTS", "DIAGNOSES_ICD", "PROCEDURES_ICD")
# One or two such codes can be retired ones, as 707.0 is beside 070.70.
_CODES_THAT_SHOW_LOST_ZEROS = 3


def mimic3_source(path: PathLike, splits: PathLike | None = None) -> Source:
    folder = Location.of(path)
    if not folder.is_folder():
        raise InputError(f"{folder} is not a folder. Give the folder that holds NOTEEVENTS.csv(.gz).")
    present = folder.children()
    files = []
    for table, read in _READERS.items():
        found = [file for file in present if file.name.upper() in (f"{table}.CSV", f"{table}.CSV.GZ")]
        if len(found) > 1:
            raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep only the current one.")
        if found:
            files.append(SourceFile(found[0].name, partial(read, found[0])))
        elif table in _REQUIRED_TABLES:
            raise InputError(
                f"{folder} has no {table}.csv or {table}.csv.gz. "
                "If the export has no such rows, add the file with its header alone."
            )
    name = "synthetic" if folder / SYNTHETIC_MARKER in present else "mimic3"
    return Source(name, (*files, *(split_files(Location.of(splits)) if splits else ())))


def _note(cells: Cells) -> Row:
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
        **text_columns(cells.raw("text")),
    }


def _notes(file: Location) -> Iterator[Row]:
    notes = chars = 0
    for row in read_with_header(file, _NOTE_COLUMNS, _note):
        notes += row["kind"] == "note"
        chars += row.get("text_length", 0)
        yield row
    if notes >= ROWS_THAT_SHOW_A_BLANK_COLUMN and not chars:
        raise blank_column(file, "TEXT")


def _admission(cells: Cells) -> Row:
    return {
        "kind": "encounter",
        "encounter_id": cells.id("hadm_id"),
        "patient_id": cells.id("subject_id"),
        "at": cells.time("admittime"),
        "until": cells.time("dischtime"),
    }


def _patient(cells: Cells) -> Row:
    return {
        "kind": "patient",
        "patient_id": cells.id("subject_id"),
        "sex": cells.text("gender"),
        "at": cells.time("dob"),
        "until": cells.time("dod"),
    }


def _billed_codes(system: str, file: Location) -> Iterator[Row]:
    seen: set[Code] = set()
    ranked_without_code = 0  # a stay that has no codes has no SEQ_NUM either

    def convert(cells: Cells) -> Row:
        nonlocal ranked_without_code
        row = {"encounter_id": cells.id("hadm_id"), "patient_id": cells.id("subject_id"), "system": system}
        if (code := cells.code("icd9_code", system)) is None:
            ranked_without_code += cells.text("seq_num") is not None
            return {"kind": "no_code", **row}
        seen.add(code)
        return {"kind": "code", **row, "code": code.code, "rank": cells.number("seq_num")}

    yield from read_with_header(file, _CODE_COLUMNS, convert)
    if ranked_without_code >= ROWS_THAT_SHOW_A_BLANK_COLUMN and not seen:
        raise blank_column(file, "ICD9_CODE")
    _refuse_lost_zeros(file, system, {code.code.replace(".", "") for code in seen})
    yield from public_titles(seen)


def _dictionary(system: str, file: Location) -> Iterator[Row]:
    seen: set[str] = set()

    def convert(cells: Cells) -> Row:
        code, title = cells.code("icd9_code", system), cells.text("long_title")
        if code is None or title is None:
            return {"kind": "blank"}
        seen.add(code.code.replace(".", ""))
        return {"kind": "title", **code._asdict(), "title": title}

    yield from read_with_header(file, ("icd9_code", "long_title"), convert)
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


_READERS: dict[str, Callable[[Location], Iterator[Row]]] = {
    "NOTEEVENTS": _notes,
    "DIAGNOSES_ICD": partial(_billed_codes, "ICD9CM"),
    "PROCEDURES_ICD": partial(_billed_codes, "ICD9Proc"),
    "D_ICD_DIAGNOSES": partial(_dictionary, "ICD9CM"),
    "D_ICD_PROCEDURES": partial(_dictionary, "ICD9Proc"),
    "ADMISSIONS": partial(
        read_with_header, required=("subject_id", "hadm_id", "admittime", "dischtime"), convert=_admission
    ),
    "PATIENTS": partial(read_with_header, required=("subject_id", "gender", "dob"), convert=_patient),
}
