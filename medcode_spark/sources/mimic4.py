"""MIMIC-IV's `hosp` module, MIMIC-IV-Note, and the split files of Edin et al. (2023)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.feather
from pydantic import Field, SkipValidation

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import BadCell, Cells, RowParser
from medcode_spark.sources.mapping import BilledCodes, Encounters, Mapped, Notes, Patients, Titles
from medcode_spark.sources.mimic_services import discharging_services
from medcode_spark.sources.rows import Source, SourceFile, StagedRow, staged_rows
from medcode_spark.sources.table import find_table, mapped_source
from medcode_spark.storage import Location, PathLike

_SYSTEMS = {"diagnoses": {"9": "ICD9CM", "10": "ICD10CM"}, "procedures": {"9": "ICD9Proc", "10": "ICD10PCS"}}
_CATEGORIES = {"discharge": "Discharge summary", "radiology": "Radiology"}
_SPLITS = {"train": "train", "val": "dev", "dev": "dev", "test": "test"}
_STAY: dict[str, Any] = {"encounter_id": "hadm_id", "patient_id": "subject_id"}


class _Notes(Notes):
    named: str

    def convert(self, cells: Cells) -> StagedRow:
        return {**super().convert(cells), "category": self.named}


class _Admissions(Encounters):
    started_at: tuple[str, ...] = ("admittime",)
    ended_at: tuple[str, ...] = ("dischtime",)
    payer: tuple[str, ...] = ("insurance",)
    discharge_status: tuple[str, ...] = ("discharge_location",)
    services: SkipValidation[dict[str, str]] = Field(repr=False)
    optional_columns = ("insurance", "discharge_location")

    def convert(self, cells: Cells) -> StagedRow:
        service = self.services.get(cells.id("hadm_id"))
        return {**super().convert(cells), "encounter_class": "inpatient", "service": service}


class _Patients(Patients):
    def convert(self, cells: Cells) -> StagedRow:
        """MIMIC-IV has no birthday. From the first of January, an age in years comes out as its makers reckon it."""
        year, age = cells.number("anchor_year"), cells.number("anchor_age")
        born = 0 if year is None or age is None else year - age
        return {**super().convert(cells), "at": datetime(born, 1, 1) if 0 < born < 10_000 else None}

    def _columns(self) -> Iterator[str]:
        return iter([*super()._columns(), "anchor_year", "anchor_age"])


def mimic4_source(path: PathLike, notes: PathLike | None = None, splits: Sequence[PathLike] = ()) -> Source:
    root = Location.of(path)
    if not root.is_folder():
        raise InputError(f"{root} is not a folder. Give the folder that holds hosp/.")
    hosp, note_root = [root, root / "hosp"], Location.of(notes or path)
    admissions = find_table(hosp, "admissions", required=True)
    parts: list[Mapped] = [_Admissions(path=admissions, services=discharging_services(hosp), **_STAY)]
    if file := find_table(hosp, "patients"):
        parts.append(_Patients(path=file, patient_id="subject_id", sex="gender", died_at=("dod",)))
    for kind, systems in _SYSTEMS.items():
        coded: dict[str, Any] = {"code": "icd_code", "system": {"column": "icd_version", "values": systems}}
        file = find_table(hosp, f"{kind}_icd", required=True)
        parts.append(BilledCodes(path=file, rank="seq_num", **_STAY, **coded))
        if file := find_table(hosp, f"d_icd_{kind}"):
            parts.append(Titles(path=file, title="long_title", **coded))
    for table, category in _CATEGORIES.items():
        if file := find_table([note_root, note_root / "note"], table, required=bool(notes) and table == "discharge"):
            parts.append(
                _Notes(path=file, note_id="note_id", text="text", written_at=("charttime",), named=category, **_STAY)
            )
    source = mapped_source("mimic4", parts, root)
    lists = [SourceFile(file.name, partial(_split_rows, file)) for file in map(Location.of, splits)]
    return replace(source, files=(*source.files, *lists))


def _split_rows(file: Location) -> Iterator[StagedRow]:
    def convert(cells: Cells) -> StagedRow:
        if (split := _SPLITS.get(cells.raw("split").lower())) is None:
            raise BadCell("SPLIT is not train, val or test")
        return {"kind": "split", "encounter_id": cells.id("_id"), "split": split}

    try:
        listed = pyarrow.feather.read_table(pa.BufferReader(file.read_bytes()), columns=["_id", "split"])
    except (pa.ArrowException, OSError):
        raise InputError(f"{file} is not a Feather file with the columns _id and split.") from None
    rows = ([str(value) for value in row.values()] for row in listed.to_pylist())
    return staged_rows(RowParser(listed.column_names, convert).parse(file, listed.column_names, enumerate(rows, 1)))
