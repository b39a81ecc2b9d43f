"""The OMOP Common Data Model 5.4: people, visits and notes, and the tables that they refer to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import Field, InstanceOf, SkipValidation
from pyspark.sql import SparkSession

from medcode_spark.codes.systems import icd_system
from medcode_spark.errors import InputError
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.sources.facts import ENCOUNTER_CLASSES, Coverage, Payers
from medcode_spark.sources.formats.cells import BadCell, Cells, RowParser, Value, column_names, values_of
from medcode_spark.sources.formats.tables import FileOptions
from medcode_spark.sources.formats.text_files import read_lines, suffix_of
from medcode_spark.sources.inputs import is_delta, values_in_files, values_in_frame
from medcode_spark.sources.mapping import Encounters, Mapped, Notes, Patients
from medcode_spark.sources.omop_codes import DOMAINS, ICD_SYSTEMS, OmopCodes
from medcode_spark.sources.rows import Source, StagedRow
from medcode_spark.sources.table import find_table, mapped_source
from medcode_spark.storage import Location, PathLike

_VISIT: dict[str, Any] = {"encounter_id": "visit_occurrence_id", "patient_id": "person_id"}
_DISCHARGED_TO = ("discharged_to_source_value", "discharge_to_source_value")  # version 5.4's name, and 5.3's


class _Notes(Notes):
    note_id: str = "note_id"
    text: str = "note_text"
    category: tuple[str, ...] = ("note_source_value", "note_title")
    written_at: tuple[str, ...] = ("note_datetime", "note_date")
    optional_columns = ("note_datetime", "note_title", "note_source_value")


class _Visits(Encounters):
    started_at: tuple[str, ...] = ("visit_start_datetime", "visit_start_date")
    ended_at: tuple[str, ...] = ("visit_end_datetime", "visit_end_date")
    discharge_status: tuple[str, ...] = _DISCHARGED_TO
    care_sites: SkipValidation[dict[str, str | None]] = Field(repr=False)
    payers: InstanceOf[Payers]
    optional_columns = (
        *("visit_start_datetime", "visit_end_datetime", "visit_concept_id", "care_site_id"),
        *_DISCHARGED_TO,
    )

    def convert(self, cells: Cells) -> StagedRow:
        row = super().convert(cells)
        row["encounter_class"] = ENCOUNTER_CLASSES.get(cells.keyword("visit_concept_id"))
        row["service"] = self.care_sites.get(cells.keyword("care_site_id"))
        row["payer"] = self.payers.on(row["patient_id"], row["at"])
        return row


class _People(Patients):
    patient_id: str = "person_id"
    sex: str = "gender_concept_id"
    born_at: tuple[str, ...] = ("birth_datetime",)
    optional_columns = ("birth_datetime", "month_of_birth", "day_of_birth")

    def convert(self, cells: Cells) -> StagedRow:
        row = super().convert(cells)
        year, month, day = (cells.number(f"{part}_of_birth") for part in ("year", "month", "day"))
        try:
            return {**row, "at": row["at"] or (datetime(year, month or 1, day or 1) if year else None)}
        except ValueError:
            raise BadCell("the year, month and day of birth are not a date on the calendar") from None

    def _columns(self) -> Iterator[str]:
        return iter([*super()._columns(), "year_of_birth"])


@dataclass(frozen=True)
class _Cdm:
    """Finds the CDM's tables, in a folder or in a catalog's schema."""

    spark: SparkSession
    place: Lakehouse

    def find(self, table: str, *, required: bool = False) -> dict[str, Any]:
        """A mapping's `path` or `table` key, or nothing if there is no such table."""
        if not self.place.catalog_schema:
            return {"path": file} if (file := find_table([self.place.files], table, required=required)) else {}
        name = f"{self.place.catalog_schema}.{table}"
        return {"table": name} if required or self.spark.catalog.tableExists(name) else {}

    def look_up(self, table: str, parser: RowParser[Value], where: str = "true") -> Iterator[Value]:
        """Reads a table in this process. `where` only spares Spark the sending of rows that `parser` would drop."""
        found = self.find(table)
        if "table" in found:
            yield from values_in_frame(table, self.spark.table(found["table"]).where(where), parser)
        elif found and is_delta(Location.of(found["path"])):
            yield from values_in_frame(table, self.spark.read.format("delta").load(found["path"]).where(where), parser)
        elif found:
            yield from values_in_files(Location.of(found["path"]), parser, FileOptions())


def omop_source(spark: SparkSession, path: PathLike, systems: Sequence[str] = ()) -> Source:
    """From a folder of files or from `catalog.schema`, with the codes of all ICD systems or of some."""
    place = Lakehouse.at(path)
    if not (place.catalog_schema or place.files.is_folder()):
        raise InputError(f"{place} is not a folder. Give the folder that holds NOTE.csv, or catalog.schema.")
    cdm, wanted = _Cdm(spark, place), [icd_system(name) for name in systems] or list(ICD_SYSTEMS)
    visits = cdm.find("visit_occurrence", required=True)
    parts: list[Mapped] = [
        _Visits(**visits, **_VISIT, care_sites=_care_sites(cdm), payers=_payers(cdm)),
        _Notes(**cdm.find("note", required=True), **_VISIT),
    ]
    if people := cdm.find("person"):
        parts.append(_People(**people))
    concepts = _icd_concepts(cdm)
    for domain in DOMAINS:
        if found := cdm.find(domain.table, required=any(system in wanted for system in domain.own_systems)):
            parts.append(OmopCodes(**found, domain=domain, systems=wanted, concepts=concepts))
    return mapped_source("omop", parts, place.files)


def _care_sites(cdm: _Cdm) -> dict[str, str | None]:
    def convert(cells: Cells) -> tuple[str, str | None]:
        return cells.keyword("care_site_id"), cells.text("care_site_name") or cells.text("care_site_source_value")

    parser = RowParser(["care_site_id"], convert, ["care_site_name", "care_site_source_value"])
    return dict(cdm.look_up("care_site", parser))


def _payers(cdm: _Cdm) -> Payers:
    period = ["payer_plan_period_start_date", "payer_plan_period_end_date"]

    def convert(cells: Cells) -> Coverage | None:
        payer = cells.text("payer_source_value")
        return Coverage(cells.id("person_id"), payer, *map(cells.time, period)) if payer else None

    parser = RowParser(["person_id", *period], convert, ["payer_source_value"])
    return Payers(filter(None, cdm.look_up("payer_plan_period", parser)))


def _icd_concepts(cdm: _Cdm) -> dict[str, tuple[str, str]]:
    def convert(cells: Cells) -> tuple[str, tuple[str, str]] | None:
        if (vocabulary := cells.text("vocabulary_id")) not in ICD_SYSTEMS:
            return None
        return cells.id("concept_id"), (vocabulary, cells.raw("concept_code"))

    parser = RowParser(["concept_id", "vocabulary_id"], convert, ["concept_code"])
    path = cdm.find("concept").get("path")
    if path and suffix_of(file := Location.of(path)) in ("csv", "tsv") and not file.is_folder():
        # As Athena writes it: millions of rows, with tabs between cells and quotes that mean nothing.
        lines = enumerate(read_lines(file), 1)
        if not parser.missing_from(header := column_names(next(lines, (0, ""))[1].split("\t"))):
            rows = ((number, line.split("\t")) for number, line in lines if "\tICD" in line)
            return dict(filter(None, values_of(parser.parse(file, header, rows))))
    return dict(filter(None, cdm.look_up("concept", parser, f"vocabulary_id IN {ICD_SYSTEMS}")))
