"""The parts of FHIR R4's resources that are read."""

import re
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from medcode_spark.sources.formats.cells import clock_time, in_utc
from medcode_spark.sources.formats.json_lines import whole_characters

_REFERENCE = re.compile(r"(?:.*/)?([A-Z][A-Za-z]+)/([^/?\s]+)(?:/_history/[^/]+)?|urn:uuid:(\S+)")


def _time(text: Any) -> datetime:
    """FHIR allows a year alone, or a year and a month. Either stands for its first day."""
    try:
        return datetime.fromisoformat(f"{text}-01-01"[:10] if len(text) < 10 else text)
    except (ValueError, TypeError):
        raise ValueError("it is not a date") from None


Id = Annotated[str, Field(pattern=r"^\S{1,200}$")]
Text = Annotated[str, AfterValidator(whole_characters)]
ClockTime = Annotated[datetime, BeforeValidator(_time), AfterValidator(clock_time)]
Instant = Annotated[datetime, BeforeValidator(_time), AfterValidator(in_utc)]


class Element(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, hide_input_in_errors=True)


class Coding(Element):
    system: str = ""
    code: Text = ""
    display: Text = ""


class CodeableConcept(Element):
    coding: tuple[Coding, ...] = ()
    text: Text = ""

    @property
    def codes(self) -> list[str]:
        return [coding.code for coding in self.coding if coding.code]

    @property
    def name(self) -> str | None:
        return next(filter(None, [self.text, *(coding.display for coding in self.coding), *self.codes]), None)


class Identifier(Element):
    system: str = ""
    value: str = ""


class Reference(Element):
    reference: Text = ""
    identifier: Identifier | None = None
    display: Text = Field(default="", repr=False)

    def id_of(self, resource_type: str) -> str | None:
        """The id that it points to, unless it points to another type of resource, or by a search."""
        match = _REFERENCE.fullmatch(self.reference)
        return match[2] or match[3] if match and match[1] in (resource_type, None) else None


class Period(Element):
    start: ClockTime | None = None
    end: ClockTime | None = None


class Extension(Element):
    url: str = ""
    value_code: str = ""
    value_coding: Coding = Coding()
    value_codeable_concept: CodeableConcept = CodeableConcept()


class Meta(Element):
    last_updated: Instant | None = None


class Resource(Element):
    id: Id
    meta: Meta = Meta()


class PatientLink(Element):
    other: Reference
    type: str


class Patient(Resource):
    gender: Text | None = None
    birth_date: ClockTime | None = None
    deceased_date_time: ClockTime | None = None
    link: tuple[PatientLink, ...] = ()


class Coverage(Resource):
    status: str = "active"
    beneficiary: Reference = Reference()
    payor: tuple[Reference, ...] = ()
    period: Period = Period()
    order: int = 1


class Diagnosis(Element):
    condition: Reference
    rank: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    extension: tuple[Extension, ...] = ()


class Hospitalization(Element):
    discharge_disposition: CodeableConcept = CodeableConcept()


class Encounter(Resource):
    subject: Reference = Reference()
    class_: Coding = Field(default=Coding(), alias="class")
    service_type: CodeableConcept = CodeableConcept()
    period: Period = Period()
    hospitalization: Hospitalization = Hospitalization()
    diagnosis: tuple[Diagnosis, ...] = ()


class Attachment(Element):
    content_type: str = "text/plain"
    data: str = Field(default="", repr=False)


class Content(Element):
    attachment: Attachment


class Relation(Element):
    code: str
    target: Reference


class Context(Element):
    encounter: tuple[Reference, ...] = ()
    period: Period = Period()


class DocumentReference(Resource):
    status: str = "current"
    doc_status: str = "final"
    master_identifier: Identifier | None = None
    identifier: tuple[Identifier, ...] = ()
    type: CodeableConcept = CodeableConcept()
    subject: Reference = Reference()
    date: ClockTime | None = None
    relates_to: tuple[Relation, ...] = ()
    content: tuple[Content, ...] = ()
    context: Context = Context()

    @property
    def is_in_error(self) -> bool:
        return "entered-in-error" in (self.status, self.doc_status)


class Coded(Resource):
    """A Condition or a Procedure."""

    subject: Reference = Reference()
    encounter: Reference = Reference()
    code: CodeableConcept = CodeableConcept()
    extension: tuple[Extension, ...] = ()

    @property
    def is_withdrawn(self) -> bool:
        raise NotImplementedError

    @property
    def is_problem_list_item(self) -> bool:
        return False


class Condition(Coded):
    verification_status: CodeableConcept = CodeableConcept()
    category: tuple[CodeableConcept, ...] = ()

    @property
    def is_withdrawn(self) -> bool:
        return not {"entered-in-error", "refuted"}.isdisjoint(self.verification_status.codes)

    @property
    def is_problem_list_item(self) -> bool:
        codes = {code for category in self.category for code in category.codes}
        return "encounter-diagnosis" not in codes and not codes.isdisjoint({"problem-list-item", "health-concern"})


class Procedure(Coded):
    status: str = "completed"

    @property
    def is_withdrawn(self) -> bool:
        return self.status in ("entered-in-error", "not-done", "preparation")


class Request(Element):
    method: str = ""
    url: Text = ""


class Entry(Element):
    request: Request = Request()


class Bundle(Element):
    """A bulk export lists what was deleted since the last one in bundles."""

    entry: tuple[Entry, ...] = ()
