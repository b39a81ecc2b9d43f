"""A FHIR R4 bulk export: NDJSON files with a resource on each line."""

import re
from collections.abc import Iterator
from functools import partial

from pydantic import ValidationError

from medcode_spark.errors import InputError
from medcode_spark.progress import log
from medcode_spark.sources import fhir_resources as fhir
from medcode_spark.sources.facts import Coverage, Payers
from medcode_spark.sources.fhir_rows import Links, Listing, present_on_admission, rows_of
from medcode_spark.sources.formats.cells import BadCell, located
from medcode_spark.sources.formats.json_lines import parse_object
from medcode_spark.sources.formats.tables import files_below
from medcode_spark.sources.formats.text_files import read_lines, suffix_of
from medcode_spark.sources.inputs import last_modified
from medcode_spark.sources.rows import Source, SourceFile, StagedRow
from medcode_spark.storage import Location, PathLike

_MODELS = {
    model.__name__: model
    for model in (
        *(fhir.Patient, fhir.Encounter, fhir.DocumentReference, fhir.Condition, fhir.Procedure),
        *(fhir.Coverage, fhir.Bundle),
    )
}
_NAMED_AS_DATA = re.compile("|".join([*_MODELS, "ndjson", "jsonl"]), re.IGNORECASE)
# A line without one of these says nothing about another resource, so the first pass need not parse it.
_LINKING_WORDS = ('"relatesTo"', '"diagnosis"', '"beneficiary"', '"DELETE"')


def fhir_source(path: PathLike) -> Source:
    """The NDJSON files in and below a folder. Each line says what it is, so the files may have any names."""
    folder = Location.of(path)
    if not folder.is_folder():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the export's .ndjson files.")
    files = _resource_files(folder)
    links = _read_links(files)
    parts = [SourceFile(file.uri.removeprefix(f"{folder}/"), partial(_rows, file, links)) for file in files]
    if links.replaced_ids:  # an earlier export may have brought them
        parts.append(SourceFile("replaced or deleted documents", partial(_retractions, sorted(links.replaced_ids))))
    return Source("fhir", tuple(parts), partial_bills=True, modified_at=last_modified(files))


def _resource_files(folder: Location) -> list[Location]:
    files, others = [], []
    for file in files_below(folder):
        is_named = _NAMED_AS_DATA.search(file.name)
        if suffix_of(file) in ("ndjson", "jsonl") or (is_named and suffix_of(file) == "json"):
            files.append(file)
        elif is_named:
            raise InputError(f"{file} is not named as an .ndjson file, plain or compressed. Unpack it, or move it.")
        else:
            others.append(file.name)
    if not files:
        raise InputError(f"{folder} holds no .ndjson file. Give the folder of a FHIR bulk export.")
    if others:
        log.warning("Not read, as they are not .ndjson files: %d in %s, such as %s", len(others), folder, others[0])
    return files


def _resource(file: Location, number: int, line: str) -> fhir.Element | None:
    """None for a type of resource that is not read."""
    fields = parse_object(file, number, line)
    if (model := _MODELS.get(str(fields.get("resourceType")))) is None:
        return None
    if model is fhir.Bundle and fields.get("entry") and '"DELETE"' not in line:
        raise InputError(f"{located(file, number)} is a Bundle. Export in bulk, with one resource on each line.")
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        element = ".".join(map(str, (model.__name__, *error.errors()[0]["loc"])))
        raise InputError(f"{located(file, number)}: {element} is missing, or is not as FHIR R4 has it.") from None


def _rows(file: Location, links: Links) -> Iterator[StagedRow]:
    for number, line in enumerate(read_lines(file), 1):
        try:
            for row in [StagedRow(kind="blank")] if line.isspace() else rows_of(_resource(file, number, line), links):
                yield {**row, "line": number}
        except BadCell as error:
            raise InputError(f"{located(file, number)}: {error}.") from None


def _retractions(note_ids: list[str]) -> Iterator[StagedRow]:
    return ({"kind": "marked_as_error", "note_id": note_id} for note_id in note_ids)


def _read_links(files: list[Location]) -> Links:
    links, coverages = Links(), []
    for file in files:
        for number, line in enumerate(read_lines(file), 1):
            match _resource(file, number, line) if any(word in line for word in _LINKING_WORDS) else None:
                case fhir.DocumentReference() as document if not document.is_in_error:
                    _note_replacements(document, links)
                case fhir.Encounter() as encounter:
                    _note_diagnoses(encounter, links)
                case fhir.Coverage() as coverage if coverage.status not in ("entered-in-error", "draft"):
                    coverages.append(coverage)
                case fhir.Bundle() as bundle:
                    urls = (entry.request.url for entry in bundle.entry if entry.request.method == "DELETE")
                    deleted = (fhir.Reference(reference=url).id_of("DocumentReference") for url in urls)
                    links.replaced_ids.update(filter(None, deleted))
    links.payers = Payers(_coverages(coverages))
    return links


def _note_replacements(document: fhir.DocumentReference, links: Links) -> None:
    for target in (relation.target for relation in document.relates_to if relation.code == "replaces"):
        if (replaced := target.id_of("DocumentReference")) and replaced != document.id:
            links.replaced_ids.add(replaced)
        elif target.identifier and target.identifier.value:
            links.replaced_identifiers[target.identifier] = document.id


def _note_diagnoses(encounter: fhir.Encounter, links: Links) -> None:
    for diagnosis in encounter.diagnosis:
        listing = Listing(encounter.id, diagnosis.rank, present_on_admission(diagnosis.extension))
        for resource_type in ("Condition", "Procedure"):
            if listed := diagnosis.condition.id_of(resource_type):
                links.diagnoses.setdefault(f"{resource_type}/{listed}", []).append(listing)


def _coverages(resources: list[fhir.Coverage]) -> Iterator[Coverage]:
    """The primary payer comes first."""
    for resource in sorted(resources, key=lambda resource: resource.order):
        payer = next(filter(None, (payor.display or payor.reference for payor in resource.payor)), None)
        if payer and (patient_id := resource.beneficiary.id_of("Patient")):
            yield Coverage(patient_id, payer, resource.period.start, resource.period.end)
