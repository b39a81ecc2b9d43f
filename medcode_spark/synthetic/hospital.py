"""Writes a synthetic hospital as MIMIC-III ships: gzipped CSV with quoted upper-case headers."""

import gzip
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import IO

from medcode_spark import defaults
from medcode_spark.codes.titles import cms_titles
from medcode_spark.errors import MedcodeError
from medcode_spark.records import SYNTHETIC_MARKER
from medcode_spark.storage import Location, PathLike
from medcode_spark.synthetic.admissions import Admission, Hospital

_HEADERS = {
    "NOTEEVENTS": "SUBJECT_ID HADM_ID CHARTDATE CHARTTIME STORETIME CATEGORY DESCRIPTION CGID ISERROR TEXT",
    "DIAGNOSES_ICD": "SUBJECT_ID HADM_ID SEQ_NUM ICD9_CODE",
    "PROCEDURES_ICD": "SUBJECT_ID HADM_ID SEQ_NUM ICD9_CODE",
    "D_ICD_DIAGNOSES": "ICD9_CODE SHORT_TITLE LONG_TITLE",
    "D_ICD_PROCEDURES": "ICD9_CODE SHORT_TITLE LONG_TITLE",
    "ADMISSIONS": "SUBJECT_ID HADM_ID ADMITTIME DISCHTIME DEATHTIME ADMISSION_TYPE ADMISSION_LOCATION "
    "DISCHARGE_LOCATION INSURANCE LANGUAGE RELIGION MARITAL_STATUS ETHNICITY EDREGTIME EDOUTTIME DIAGNOSIS "
    "HOSPITAL_EXPIRE_FLAG HAS_CHARTEVENTS_DATA",
    "PATIENTS": "SUBJECT_ID GENDER DOB DOD DOD_HOSP DOD_SSN EXPIRE_FLAG",
}
_TABLE_SUFFIXES = {"ICD9CM": "DIAGNOSES", "ICD9Proc": "PROCEDURES"}
# Above all of MIMIC-III's ids, so that made-up rows can never replace real ones.
_FIRST_ROW, _FIRST_PATIENT, _FIRST_ADMISSION = 10_000_001, 1_000_001, 20_000_001


class _Table:
    def __init__(self, file: IO[str], header: str) -> None:
        self._file, self.rows = file, 0
        self._write(["ROW_ID", *header.split()])

    def add(self, *values: object) -> None:
        self._write([_FIRST_ROW + self.rows, *values])
        self.rows += 1

    def _write(self, values: list[object]) -> None:
        """Only text is quoted, and a missing value is nothing at all: `csv` cannot do both before Python 3.12."""
        cells = (
            "" if value is None else '"' + value.replace('"', '""') + '"' if isinstance(value, str) else str(value)
            for value in values
        )
        self._file.write(",".join(cells) + "\n")


def write_hospital(
    folder: PathLike,
    *,
    admissions: int = defaults.SYNTH_ADMISSIONS,
    codes: int = defaults.SYNTH_CODES,
    words: int = defaults.SYNTH_WORDS,
    vocabulary: int = defaults.SYNTH_VOCABULARY,
    seed: int = defaults.SYNTH_SEED,
) -> dict[str, int]:
    """Write a synthetic hospital in MIMIC-III's format.

    Args:
        folder: Where the files go.
        admissions: How many admissions to make up.
        codes: How many distinct ICD-9 codes they have.
        words: The mean number of words in an admission.
        vocabulary: How many distinct filler words there are.
        seed: The same seed gives the same files.

    Returns:
        The number of rows in each file.
    """
    target = Location.of(folder)
    hospital = Hospital(codes=codes, words=words, vocabulary=vocabulary, seed=seed)
    theirs = [file for file in target.children() if file.name.upper().partition(".")[0] in _HEADERS]
    if theirs and not (target / SYNTHETIC_MARKER).exists():
        raise MedcodeError(f"{target} already has a {theirs[0].name} that is not synthetic. Choose an empty folder.")
    (target / SYNTHETIC_MARKER).write_bytes(b"Made up by `medcode synth`. No row describes a real person.\n")
    with ExitStack() as stack:
        tables = {
            name: _Table(stack.enter_context(_open_gzip(target / f"{name}.csv.gz")), header)
            for name, header in _HEADERS.items()
        }
        for system, code in sorted(hospital.codes):
            undotted = code.replace(".", "")
            titles = (cms_titles(system, short=short).get(undotted) for short in (True, False))
            tables[f"D_ICD_{_TABLE_SUFFIXES[system]}"].add(undotted, *titles)
        for admission in hospital.admissions(admissions):
            _add_admission(tables, admission)
    return {f"{name}.csv.gz": table.rows for name, table in tables.items()}


@contextmanager
def _open_gzip(file: Location) -> Iterator[IO[str]]:
    """With no time in its header, so that one seed always gives the same bytes."""
    with (
        file.open("wb") as raw,
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=raw, mtime=0) as packed,
        io.TextIOWrapper(packed, "utf-8", newline="") as text,
    ):
        yield text


def _add_admission(tables: dict[str, _Table], admission: Admission) -> None:
    patient = _FIRST_PATIENT + admission.patient
    ids = (patient, _FIRST_ADMISSION + tables["ADMISSIONS"].rows)
    if admission.patient == tables["PATIENTS"].rows:
        born = datetime(admission.admitted.year - 20 - patient * 37 % 65, 1 + patient % 12, 1 + patient % 28)
        tables["PATIENTS"].add(patient, "FM"[admission.admitted.day % 2], born, None, None, None, 0)
    details = ("EMERGENCY", "EMERGENCY ROOM ADMIT", "HOME", "Private", "ENGL", None, None, "UNKNOWN/NOT SPECIFIED")
    tables["ADMISSIONS"].add(
        *ids, admission.admitted, admission.discharged, None, *details, None, None, "SYNTHETIC", 0, 1
    )
    for system, suffix in _TABLE_SUFFIXES.items():
        for rank, code in enumerate((code for code in admission.codes if code.system == system), 1):
            tables[f"{suffix}_ICD"].add(*ids, rank, code.code.replace(".", ""))
    for category, written, text in admission.notes:
        time = None if category == "Discharge summary" else written
        tables["NOTEEVENTS"].add(*ids, written.date(), time, time, category, "Report", None, None, text)
