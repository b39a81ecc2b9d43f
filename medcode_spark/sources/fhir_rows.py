"""How each FHIR resource becomes staged rows."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from email.message import Message

from medcode_spark.codes.systems import parse_code
from medcode_spark.codes.titles import title_of
from medcode_spark.records import Code
from medcode_spark.sources import fhir_resources as fhir
from medcode_spark.sources.facts import ENCOUNTER_CLASSES, PRESENT_ON_ADMISSION, SEXES, Payers
from medcode_spark.sources.formats.cells import BadCell
from medcode_spark.sources.formats.text_files import BYTE_ORDER_MARK
from medcode_spark.sources.labels import is_code
from medcode_spark.sources.rows import StagedRow, code_columns, exact_text, note_text

# By the end of a system's address, or by its OID. ICD-9-CM has one address for diagnoses and procedures.
_SYSTEMS = {
    **dict.fromkeys(("/sid/icd-10-cm", "2.16.840.1.113883.6.90"), "ICD10CM"),
    **dict.fromkeys(("/coding/icd10", "/sid/icd-10-pcs", "2.16.840.1.113883.6.4"), "ICD10PCS"),
    **dict.fromkeys(("/sid/icd-9-cm", "/icd9cm", "2.16.840.1.113883.6.103", "2.16.840.1.113883.6.2"), "ICD9CM"),
    **dict.fromkeys(("/coding/icd9", "2.16.840.1.113883.6.104"), "ICD9Proc"),
}
_TEXT_TYPES = ("text/plain", "text/html", "application/xhtml+xml", "text/rtf", "application/rtf")  # the best first


@dataclass
class Links:
    """What resources say about other resources, which may be in other files."""

    replaced_ids: set[str] = field(default_factory=set)
    replaced_identifiers: dict[fhir.Identifier, str] = field(default_factory=dict)
    """With the id of the document that replaces each."""
    diagnoses: dict[str, list["Listing"]] = field(default_factory=dict)
    """By a Condition's or Procedure's id, the encounters that list it."""
    payers: Payers = field(default_factory=Payers)

    def is_replaced(self, document: fhir.DocumentReference) -> bool:
        names = (document.master_identifier, *document.identifier)
        by = (self.replaced_identifiers.get(name) for name in names if name)
        return document.id in self.replaced_ids or any(other not in (None, document.id) for other in by)


@dataclass(frozen=True, slots=True)
class Listing:
    encounter_id: str
    rank: int | None = None
    poa: str | None = None


def rows_of(resource: fhir.Element | None, links: Links) -> Iterable[StagedRow]:
    match resource:
        case fhir.Patient():
            return _patient(resource)
        case fhir.Encounter():
            return [_encounter(resource, links.payers)]
        case fhir.DocumentReference():
            return [_document(resource, links)]
        case fhir.Coded():
            return _codes(resource, links)
    return [{"kind": "other_resource"}]


def present_on_admission(extensions: Iterable[fhir.Extension]) -> str | None:
    """R4 has no element for it, and each profile has an extension of its own."""
    for extension in extensions:
        if "onadmission" in extension.url.lower().replace("-", ""):
            codes = [extension.value_code, extension.value_coding.code, *extension.value_codeable_concept.codes]
            return next(filter(None, (PRESENT_ON_ADMISSION.get(code.lower()) for code in codes)), None)
    return None


def _patient(patient: fhir.Patient) -> Iterator[StagedRow]:
    survivors = [link.other.id_of("Patient") for link in patient.link if link.type == "replaced-by"]
    if survivor := next(filter(None, survivors), None):
        yield {"kind": "merge", "former_id": patient.id, "patient_id": survivor}
        return
    yield {
        "kind": "patient",
        "patient_id": patient.id,
        "sex": SEXES.get(patient.gender or "", patient.gender),
        "at": patient.birth_date,
        "until": patient.deceased_date_time,
    }
    for link in patient.link:
        if link.type == "replaces" and (former := link.other.id_of("Patient")):
            yield {"kind": "merge", "former_id": former, "patient_id": patient.id}


def _encounter(encounter: fhir.Encounter, payers: Payers) -> StagedRow:
    if (patient_id := encounter.subject.id_of("Patient")) is None:
        return {"kind": "no_patient"}
    disposition = encounter.hospitalization.discharge_disposition
    return {
        "kind": "encounter",
        "encounter_id": encounter.id,
        "patient_id": patient_id,
        "at": encounter.period.start,
        "until": encounter.period.end,
        "encounter_class": ENCOUNTER_CLASSES.get(encounter.class_.code.lower()),
        "service": encounter.service_type.name,
        "payer": payers.on(patient_id, encounter.period.start),
        "discharge_status": next(iter(disposition.codes), disposition.name),
    }


def _document(document: fhir.DocumentReference, links: Links) -> StagedRow:
    """The status `superseded` alone removes nothing: Synthea gives it to all but a patient's latest note."""
    if links.is_replaced(document):
        return {"kind": "marked_as_error", "note_id": document.id}
    if document.is_in_error:
        return {"kind": "marked_as_error", "note_id": document.id, "updated_at": document.meta.last_updated}
    if (patient_id := document.subject.id_of("Patient")) is None:
        return {"kind": "no_patient"}
    body = _body([content.attachment for content in document.content])
    text: StagedRow = {**exact_text(""), "written": "attachment"} if body is None else note_text(body)
    return {
        "kind": "note",
        "note_id": document.id,
        "encounter_id": next(filter(None, (stay.id_of("Encounter") for stay in document.context.encounter)), None),
        "patient_id": patient_id,
        "category": document.type.name,
        "at": document.date or document.context.period.start,
        "updated_at": document.meta.last_updated,
        **text,
    }


def _body(attachments: list[fhir.Attachment]) -> str | None:
    """Attachments of different types are forms of one text, and those of one type are its pages."""
    for wanted in _TEXT_TYPES:
        pages = [_decoded(one) for one in attachments if one.data and _header(one).get_content_type() == wanted]
        if pages:
            return "\n\n".join(dict.fromkeys(pages))
    return None


def _header(attachment: fhir.Attachment) -> Message:
    header = Message()
    header["Content-Type"] = attachment.content_type
    return header


def _decoded(attachment: fhir.Attachment) -> str:
    try:
        content = base64.b64decode("".join(attachment.data.split()), validate=True)
    except ValueError:
        raise BadCell("an attachment's data is not whole base64") from None
    try:
        return content.decode(_header(attachment).get_content_charset("utf-8")).removeprefix(BYTE_ORDER_MARK)
    except (UnicodeError, LookupError):
        raise BadCell("an attachment is not in the charset of its contentType, or in UTF-8 if it names none") from None


def _codes(resource: fhir.Coded, links: Links) -> Iterator[StagedRow]:
    """A resource with an ICD code adds it to its encounter's bill or, once withdrawn, takes it off."""
    codes = _icd_codes(resource)
    listings = links.diagnoses.get(f"{type(resource).__name__}/{resource.id}", [])
    if (own := resource.encounter.id_of("Encounter")) and all(listing.encounter_id != own for listing in listings):
        listings = [*listings, Listing(own)]
    if resource.is_problem_list_item:
        yield {"kind": "problem_list"}
    elif not codes:
        yield {"kind": "other_system"}
    elif not listings:
        yield {"kind": "no_encounter"}
    else:
        for listing in listings:
            yield from (_code(resource, listing, code) for code in codes)


def _code(resource: fhir.Coded, listing: Listing, code: Code) -> StagedRow:
    row: StagedRow = {"encounter_id": listing.encounter_id, "patient_id": resource.subject.id_of("Patient")}
    if resource.is_withdrawn:
        return {"kind": "no_code", **row, **code_columns(code)}
    poa = listing.poa or present_on_admission(resource.extension)
    return {"kind": "code", **row, **code_columns(code), "title": title_of(code), "rank": listing.rank, "poa": poa}


def _icd_codes(resource: fhir.Coded) -> list[Code]:
    """An ICD-9 code beside an ICD-10 one is its translation, not a second billed code."""
    codes = []
    for coding in resource.code.coding:
        address = coding.system.lower().rstrip("/")
        system = next((system for ending, system in _SYSTEMS.items() if address.endswith(ending)), None)
        if system == "ICD9CM" and isinstance(resource, fhir.Procedure):
            system = "ICD9Proc"
        if system and (code := parse_code(system, coding.code)) and is_code(code, coding.code):
            codes.append(code)
    return [code for code in codes if code.system.startswith("ICD10")] or codes
