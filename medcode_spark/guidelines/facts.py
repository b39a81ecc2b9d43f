"""What the rules know of the patient and the encounter: from the tables where they say, and else from the notes."""

import re
from collections.abc import Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

from medcode_spark.guidelines.tables import code_set
from medcode_spark.records import Encounter
from medcode_spark.text.assertions import Assertion
from medcode_spark.text.document import Document
from medcode_spark.text.sections import Section

GESTATION = re.compile(
    r"\b(?:(?:EGA|GA|gestational age)\W{1,3}(?:of |is )?(\d\d?)|(\d\d?)w(?:\dd)?\b|"
    r"(?:pregnancy|pregnant|IUP|gestation|delivery|miscarriage|abortion|labor|born|previa|breech|eclampsia|"
    r"G\d+ ?P\d+|para [\d-]+|gravida \d)[^.;\d]{0,25}(\d\d?)"
    r"(?:[ .+-](?:and )?\d(?:/7(?:th)?)?)?[ -](?:weeks?|wks?)|"
    r"(\d\d?)(?:[ .+-](?:and )?\d(?:/7)?)?[ -](?:weeks?|wks?)['\u2019 ]*(?:(?:and )?\d days? )?(?:of )?"
    r"(?:estimated )?(?:gestation|pregnan|intrauterine|IUP|EGA|GA\b))",
    re.IGNORECASE,
)
_PREGNANT = re.compile(
    r"\b(?:pregnant|pregnancy(?! (?:test|prevention|screen))|gestational? (?!age)|IUP|postpartum|puerper|in labor|"
    r"prenatal visit|vaginal delivery|during delivery|(?:pre-?)?eclampsia|gravidarum|"
    r"placenta previa|placental abruption|breech|fetus|fetal (?:heart|distress|movement)|"
    r"miscarriage|(?:missed|spontaneous|threatened|incomplete) abortion|trimester)",
    re.IGNORECASE,
)
_DELIVERED = re.compile(
    r"\b(?:delivered|N?SVD|(?:vaginal|ces?a?esarean|cesarean) (?:delivery|section)|c-section|live-?born|apgars?)\b",
    re.IGNORECASE,
)
_NEWBORN = re.compile(
    r"\b(?:newborn|neonat(?:e|al)|(?:pre)?term (?:\w+ ){0,2}(?:infant|baby)|baby (?:boy|girl) born)\b", re.IGNORECASE
)
_INPATIENT = re.compile(
    r"\b(?:discharge|d/c) +(?:summary|diagnos[ei]s|dx)|\bhospital course|\bprincipal (?:diagnosis|dx)|"
    r"\bdiagnos[ei]s (?:at|on) discharge",
    re.IGNORECASE,
)
_EMERGENCY = re.compile(
    r"(?i:\bemergency (?:department|room|medicine) (?:course|note|report|visit *:))|\bE[DR] (?i:course|note|provider)"
)
_NEWBORN_YEARS, _CHILDBEARING_YEARS = 29 / 365, (9, 65)


class Facts:
    """Each fact is worked out when a rule first asks for it, since most need a pass over the notes."""

    def __init__(self, encounter: Encounter) -> None:
        self.day, self._notes = encounter.discharged_on, encounter.notes
        self._age, self._sex, self._class = encounter.age, encounter.sex, encounter.encounter_class
        self.documents = {note.note_id: Document(note.text) for note in encounter.notes}

    @cached_property
    def age(self) -> float | None:
        """In years."""
        ages = (document.age for document in self.documents.values())
        return next((age for age in ages if age is not None), None) if self._age is None else self._age

    @cached_property
    def sex(self) -> str | None:
        return self._sex or next(filter(None, (document.sex for document in self.documents.values())), None)

    @cached_property
    def encounter_class(self) -> str:
        if self._class:
            return self._class
        for name, pattern in (("emergency", _EMERGENCY), ("inpatient", _INPATIENT)):
            if any(pattern.search(note.text) for note in self._notes):
                admitted = any(re.search("(?i)hospital course", note.text) for note in self._notes)
                return "inpatient" if admitted else name
        return "outpatient"

    @property
    def in_hospital(self) -> bool:
        return self.encounter_class != "outpatient"

    @cached_property
    def is_newborn(self) -> bool:
        if self.age is not None:
            return self.age < _NEWBORN_YEARS
        first = next(self._affirmed(_NEWBORN), None)
        mother = next(self._affirmed(_PREGNANT), None) or next(self._affirmed(_DELIVERED), None)
        return first is not None and (mother is None or first.start() < mother.start())

    @cached_property
    def is_pregnant(self) -> bool:
        """Or in childbirth, or just after it."""
        youngest, oldest = _CHILDBEARING_YEARS
        if self.is_newborn or (self.age is not None and not youngest <= self.age < oldest):
            return False
        return any(self._affirmed(_PREGNANT)) or self.weeks is not None

    @cached_property
    def weeks(self) -> int | None:
        """Of gestation."""
        numbers = (int(next(filter(None, match.groups()))) for match in self._affirmed(GESTATION))
        return next((weeks for weeks in numbers if 3 < weeks < 46), None)

    @cached_property
    def has_delivered(self) -> bool:
        return self.is_pregnant and any(self._affirmed(_DELIVERED))

    def allows(self, code: str) -> bool:
        """Chapter 15 is for a mother's record alone, and chapter 16 for a newborn's (I.C.15.a.2, I.C.16.a.1)."""
        return (code not in code_set("obstetric") or self.is_pregnant) and (code[0] != "P" or self._is_infant)

    @property
    def _is_infant(self) -> bool:
        return self.is_newborn or (self.age is not None and self.age < 1)

    def _affirmed(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        for note in self._notes:
            document = self.documents[note.note_id]
            for match in pattern.finditer(note.text):
                in_story = document.section_at(match.start()) not in (Section.REVIEW_OF_SYSTEMS, Section.SOCIAL_HISTORY)
                if in_story and document.assertion(*match.span()) in (Assertion(0), Assertion.RESOLVED):
                    yield match


_READ: WeakKeyDictionary[Encounter, Facts] = WeakKeyDictionary()


def facts_of(encounter: Encounter) -> Facts:
    """One for each encounter while it lasts, so that a coder and the guidelines read its notes only once."""
    if (facts := _READ.get(encounter)) is None:
        facts = _READ[encounter] = Facts(encounter)
    return facts
