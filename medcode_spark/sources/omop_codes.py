"""The ICD codes in an OMOP CDM, which files each code in the table of its standard concept's domain."""

import re
from typing import NamedTuple

from pydantic import Field, SkipValidation

from medcode_spark.codes.systems import DIAGNOSIS_SYSTEMS, PROCEDURE_SYSTEMS, parse_code
from medcode_spark.codes.titles import title_of
from medcode_spark.records import Code
from medcode_spark.sources.facts import PRESENT_ON_ADMISSION
from medcode_spark.sources.formats.cells import BadCell, Cells, RowParser
from medcode_spark.sources.labels import is_listed
from medcode_spark.sources.mapping import Mapped, fitting_codes
from medcode_spark.sources.rows import StagedRow, code_columns

ICD_SYSTEMS = (*DIAGNOSIS_SYSTEMS, *PROCEDURE_SYSTEMS)  # OMOP's vocabularies have the same names
_PROBLEM_LIST_TYPES = ("32840", "38000245", "38000276")  # today's type concept, and the two that it replaced
_PRINCIPAL_STATUSES = ("32902", "32903")  # primary diagnosis, primary discharge diagnosis
_PRESENT_ON_ADMISSION_STATUS = "46236988"
_STATUS, _STATUS_AS_WRITTEN = "condition_status_concept_id", "condition_status_source_value"
_TITLE_AFTER_CODE = re.compile(r"\s*[|^].*", re.DOTALL)


class Domain(NamedTuple):
    """A table that may hold ICD codes."""

    name: str
    table: str
    own_systems: tuple[str, ...]
    """The systems whose codes are most of what it holds."""
    chapters: tuple[str, ...]
    """The first letters of the diagnoses that it also holds. Without a dot, J1100 may be HCPCS, and 51881 a test."""


DOMAINS = (
    Domain("condition", "condition_occurrence", DIAGNOSIS_SYSTEMS, ()),
    Domain("procedure", "procedure_occurrence", PROCEDURE_SYSTEMS, ("Z",)),
    Domain("observation", "observation", (), tuple("RSTVWXYZ")),
    Domain("measurement", "measurement", (), ("R", "Z")),
)


class OmopCodes(Mapped):
    """The billed codes in one domain's table."""

    domain: SkipValidation[Domain]
    systems: list[str]
    concepts: SkipValidation[dict[str, tuple[str, str]]] = Field(repr=False)
    """By concept id, the vocabulary and the code of ICD's concepts alone."""

    def parser(self) -> RowParser[StagedRow]:
        ids, name = ["person_id", "visit_occurrence_id"], self.domain.name
        optional = [f"{name}_source_concept_id", f"{name}_type_concept_id", _STATUS, _STATUS_AS_WRITTEN]
        return RowParser([*ids, f"{name}_source_value"], self.convert, optional, ids)

    def convert(self, cells: Cells) -> StagedRow:
        if (encounter_id := cells.optional_id("visit_occurrence_id")) is None:
            return {"kind": "no_encounter"}
        row: StagedRow = {
            "encounter_id": encounter_id,
            "patient_id": cells.optional_id("person_id"),
            "speaks_for": [system for system in self.domain.own_systems if system in self.systems],
        }
        if cells.keyword(f"{self.domain.name}_type_concept_id") in _PROBLEM_LIST_TYPES:
            return {"kind": "problem_list", **row}
        code, written = self._code(cells)
        if code:
            row["speaks_for"] = sorted({*row["speaks_for"], code.system})
            return {"kind": "code", **row, **code_columns(code), "title": title_of(code), **_status(cells, written)}
        if not row["speaks_for"]:  # a laboratory result says nothing about the visit's bill
            return {"kind": "other_system"}
        if cells.text(value := f"{self.domain.name}_source_value") is None:
            return {"kind": "no_code", **row, "written": cells.raw(value).strip() or None}
        return {"kind": "other_system", **row}

    def _code(self, cells: Cells) -> tuple[Code | None, str | None]:
        """The row's code, with its spelling if only that tells what it is."""
        column = f"{self.domain.name}_source_value"
        written = _TITLE_AFTER_CODE.sub("", cells.text(column) or "")
        concept = cells.keyword(f"{self.domain.name}_source_concept_id")
        if self.concepts and concept not in ("", "0"):
            system, code = self.concepts.get(concept, ("", ""))
            if system not in self.systems:
                return None, None
            if code:
                return parse_code(system, code), None
            return next(iter(fitting_codes([system], written)), None), written
        fitting = self._by_spelling(written)
        if len(fitting) > 1:
            both = " and ".join(code.system for code in fitting)
            raise BadCell(f"{column.upper()} is a code of both {both}. Add CONCEPT, or give --system")
        return next(iter(fitting), None), written

    def _by_spelling(self, written: str) -> list[Code]:
        own = [system for system in self.domain.own_systems if system in self.systems]
        if codes := [code for code in fitting_codes(own, written) if _is_believable(code)]:
            return codes
        if self.domain.chapters and ("." in written or written.upper().startswith(self.domain.chapters)):
            diagnoses = [system for system in DIAGNOSIS_SYSTEMS if system in self.systems]
            return [code for code in fitting_codes(diagnoses, written) if is_listed(code)]
        return []


def _is_believable(code: Code) -> bool:
    """CPT codes have the form of ICD-9's, and of the first five characters of ICD-10-PCS's."""
    if code.system == "ICD10PCS":
        return len(code.code) == 7
    return code.system == "ICD10CM" or is_listed(code)


def _status(cells: Cells, written: str | None) -> StagedRow:
    status = cells.keyword(_STATUS)
    poa = PRESENT_ON_ADMISSION.get(cells.keyword(_STATUS_AS_WRITTEN))
    return {
        "written": written,
        "rank": 1 if status in _PRINCIPAL_STATUSES else None,
        "poa": poa or ("Y" if status == _PRESENT_ON_ADMISSION_STATUS else None),
    }
