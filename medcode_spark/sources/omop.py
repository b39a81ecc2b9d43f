"""The OMOP Common Data Model 5.4: notes, visits, and the source codes of conditions and procedures."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import Field
from pyspark.sql import SparkSession

from medcode_spark.codes.systems import DIAGNOSIS_SYSTEMS, PROCEDURE_SYSTEMS, icd_system
from medcode_spark.errors import InputError
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.sources.cells import BadCell, Cells
from medcode_spark.sources.inputs import Reading, inputs_at
from medcode_spark.sources.mapping import BilledCodes, Encounters, Mapped, Notes, Patients
from medcode_spark.sources.rows import Row, Source, SourceFile
from medcode_spark.sources.table import find_table, mapped_source
from medcode_spark.sources.text_files import open_text
from medcode_spark.storage import Location, PathLike

_ICD = (*DIAGNOSIS_SYSTEMS, *PROCEDURE_SYSTEMS)  # OMOP's vocabularies have the same names
_VISIT: dict[str, Any] = {"encounter_id": "visit_occurrence_id", "patient_id": "person_id"}
_OPTIONAL = (
    *("note_datetime", "note_title", "note_source_value", "visit_start_datetime", "visit_end_datetime"),
    *("birth_datetime", "month_of_birth", "day_of_birth", "condition_source_concept_id", "procedure_source_concept_id"),
)


class _Omop(Mapped):
    def reading(self) -> Reading:
        whole = super().reading()
        return replace(whole, required=[name for name in whole.required if name not in _OPTIONAL], optional=_OPTIONAL)


class _Notes(_Omop, Notes):
    pass


class _Visits(_Omop, Encounters):
    pass


class _People(_Omop, Patients):
    birth_year: str = "year_of_birth"
    column_fields = (*Patients.column_fields, "birth_year")

    def convert(self, cells: Cells) -> Row:
        row = super().convert(cells)
        year, month, day = (cells.number(f"{part}_of_birth") for part in ("year", "month", "day"))
        try:
            return row | {"at": row["at"] or (datetime(year, month or 1, day or 1) if year else None)}
        except ValueError:
            raise BadCell("the year, month and day of birth are not a date on the calendar") from None


class _Codes(_Omop, BilledCodes):
    concept: str
    vocabularies: dict[str, str] = Field(repr=False)
    """By concept id, for ICD's concepts alone."""

    def convert(self, cells: Cells) -> Row:
        return super().convert(cells) if cells.text(self.encounter_id) else {"kind": "no_encounter"}

    def _system_of(self, cells: Cells, written: str) -> str | None:
        concept = cells.optional_id(self.concept)
        if self.vocabularies and concept not in (None, "0"):
            return system if (system := self.vocabularies.get(concept or "")) in self.systems else None
        # CPT and HCPCS codes look like the first five characters of ICD-10-PCS ones.
        fitting = [system for system in self._fitting(written) if system != "ICD10PCS" or len(written) == 7]
        if len(fitting) > 1:
            raise BadCell(
                f"{self.code.upper()} is a code of both {' and '.join(fitting)}. Add CONCEPT, or give --system"
            )
        return fitting[0] if fitting else None


def omop_source(spark: SparkSession, path: PathLike, systems: Sequence[str] = ()) -> Source:
    """From a folder of files or from `catalog.schema`."""
    place = Lakehouse.at(path)
    if not (place.catalog_schema or place.files.is_folder()):
        raise InputError(f"{place} is not a folder. Give the folder that holds NOTE.csv, or catalog.schema.")
    wanted = [icd_system(name) for name in systems] or _ICD

    def find(table: str, *, required: bool = True) -> dict[str, Any]:
        if not place.catalog_schema:
            return {"path": file} if (file := find_table([place.files], table, required=required)) else {}
        name = f"{place.catalog_schema}.{table}"
        return {"table": name} if required or spark.catalog.tableExists(name) else {}

    times: dict[str, Any] = {
        "started_at": ("visit_start_datetime", "visit_start_date"),
        "ended_at": ("visit_end_datetime", "visit_end_date"),
    }
    described: dict[str, Any] = {
        "category": ("note_source_value", "note_title"),
        "written_at": ("note_datetime", "note_date"),
    }
    parts: list[Mapped] = [
        _Visits(**find("visit_occurrence") | _VISIT | times),
        _Notes(**find("note") | _VISIT | described, note_id="note_id", text="note_text"),
    ]
    if people := find("person", required=False):
        parts.append(_People(**people, patient_id="person_id", sex="gender_concept_id", born_at=("birth_datetime",)))
    vocabularies = _icd_concepts(spark, **concepts) if (concepts := find("concept", required=False)) else {}
    for domain, own in {"condition": DIAGNOSIS_SYSTEMS, "procedure": PROCEDURE_SYSTEMS}.items():
        if chosen := tuple(system for system in own if system in wanted):
            columns: dict[str, Any] = {"code": f"{domain}_source_value", "concept": f"{domain}_source_concept_id"}
            parts.append(
                _Codes(**find(f"{domain}_occurrence") | _VISIT | columns, system=chosen, vocabularies=vocabularies)
            )
    return mapped_source("omop", parts, place.files)


def _icd_concepts(spark: SparkSession, path: str | None = None, table: str | None = None) -> dict[str, str]:
    columns = ["concept_id", "vocabulary_id"]
    if path and (file := Location.of(path)).name.lower().endswith(".csv"):
        with open_text(file) as lines:  # as Athena writes it: tabs between cells, and quotes that mean nothing
            header = next(lines, "").lower().split("\t")
            if header[:4:3] == columns:
                rows = (line.split("\t", 4)[:4:3] for line in lines)
                return {row[0]: row[1] for row in rows if row[1:] and row[1] in _ICD}
    if path and not (Location.of(path) / "_delta_log").exists():
        reading = Reading(columns, lambda cells: {"id": cells.id("concept_id"), "in": cells.text("vocabulary_id")})
        found = (
            row for part in inputs_at(Location.of(path), reading) if isinstance(part, SourceFile) for row in part.rows()
        )
        return {row["id"]: row["in"] for row in found if row.get("in") in _ICD}
    frame = spark.table(table) if table else spark.read.format("delta").load(path)
    return {
        str(concept): name for concept, name in frame.select(columns).where(frame[columns[1]].isin(*_ICD)).collect()
    }
