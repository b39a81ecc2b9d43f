"""The words in which sources give a patient's sex, an encounter's class and present-on-admission, and payers."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

EncounterClass = Literal["inpatient", "outpatient", "emergency"]
PresentOnAdmission = Literal["Y", "N", "U", "W"]

# Each has plain words, then HL7 version 2's letters, FHIR's codes and OMOP's concepts where they exist.
SEXES = dict.fromkeys(("male", "m", "8507"), "M") | dict.fromkeys(("female", "f", "8532"), "F")
ENCOUNTER_CLASSES: dict[str, EncounterClass | None] = {
    **dict.fromkeys(("inpatient", "ip", "i", "imp", "acute", "nonac", "9201", "262", "8717", "32037"), "inpatient"),
    **dict.fromkeys(("outpatient", "op", "ambulatory", "observation", "office visit", "telehealth"), "outpatient"),
    **dict.fromkeys(("o", "amb", "obsenc", "ss", "hh", "vr", "9202", "8756", "581477", "581476", "5083"), "outpatient"),
    **dict.fromkeys(("emergency", "ed", "er", "e", "emer", "9203", "8870"), "emergency"),
    **dict.fromkeys(("", "unknown", "other", "u", "unk"), None),
}
PRESENT_ON_ADMISSION: dict[str, PresentOnAdmission | None] = {
    **dict.fromkeys(("y", "yes", "true"), "Y"),
    **dict.fromkeys(("n", "no", "false"), "N"),
    **dict.fromkeys(("u", "unknown"), "U"),
    **dict.fromkeys(("w", "clinically undetermined"), "W"),
    # A claim marks a code that is exempt from reporting with 1.
    **dict.fromkeys(("", "1", "e", "exempt", "exempt from poa reporting"), None),
}


class Coverage(NamedTuple):
    patient_id: str
    payer: str
    start: datetime | None
    end: datetime | None


class Payers:
    """Who insured each patient, and when."""

    def __init__(self, coverages: Iterable[Coverage] = ()) -> None:
        self._by_patient: dict[str, list[Coverage]] = defaultdict(list)
        for coverage in coverages:
            self._by_patient[coverage.patient_id].append(coverage)

    def on(self, patient_id: str | None, time: datetime | None) -> str | None:
        """The payer of the first coverage that holds on that day."""
        for _, payer, start, end in self._by_patient.get(patient_id or "", ()):
            if time and (start or time).date() <= time.date() <= (end or time).date():
                return payer
        return None
