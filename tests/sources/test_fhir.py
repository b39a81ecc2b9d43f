from collections import Counter
from datetime import datetime

import pytest

from medcode_spark.errors import InputError
from medcode_spark.sources.fhir import fhir_source
from tests.support.fhir import about, attachment, coded, concept, document, resource, write_export
from tests.support.own_tables import rows_of


def read(folder, resources, *keys):
    return rows_of(fhir_source(write_export(folder, *resources)), *keys)


def replaces(target):
    return [{"code": "replaces", "target": target if isinstance(target, dict) else {"reference": target}}]


def test_a_document_goes_if_it_is_in_error_replaced_or_deleted_but_not_if_only_superseded(tmp_path):
    name = {"system": "urn:ehr", "value": "9"}
    resources = [
        document("superseded", status="superseded"),
        document("wrong", status="entered-in-error", relatesTo=replaces("DocumentReference/superseded")),
        document("void", docStatus="entered-in-error"),
        document("old"),
        document("new", relatesTo=replaces("https://ehr.example/fhir/DocumentReference/old/_history/2")),
        document("named", identifier=[name]),
        document("renamed", identifier=[name], relatesTo=replaces({"identifier": name})),
        document("later", relatesTo=replaces("DocumentReference/stored")),
        document("addendum", relatesTo=[{"code": "appends", "target": {"reference": "DocumentReference/new"}}]),
        resource("Bundle", "b", entry=[{"request": {"method": "DELETE", "url": "DocumentReference/deleted"}}]),
    ]
    rows = read(tmp_path, resources, "kind", "note_id")
    assert {name for kind, name in rows if kind == "note"} == {"superseded", "new", "renamed", "later", "addendum"}
    gone = {name for kind, name in rows if kind == "marked_as_error"}
    assert gone == {"wrong", "void", "old", "named", "stored", "deleted"}


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ([attachment("%PDF", "application/pdf"), attachment("<p>Ménière</p>", "text/html")], "Ménière"),
        ([attachment(r"{\rtf1 Gout}", "text/rtf"), attachment("Gout.")], "Gout."),
        ([attachment("Ménière", 'Text/Plain; charset="windows-1252"', "cp1252")], "Ménière"),
        ([attachment("Page 1"), attachment("Page 2"), attachment("Page 1")], "Page 1\n\nPage 2"),
        ([{"attachment": {"contentType": "text/plain", "url": "Binary/1"}}], None),
    ],
)
def test_the_text_is_the_plainest_attachment(tmp_path, content, text):
    assert read(tmp_path, [document("d", content=content)], "kind", "text") == [("note", text)]


def test_only_icd_codes_of_an_encounter_are_billed(tmp_path):
    translated = concept("I10", system="urn:oid:2.16.840.1.113883.6.90")
    translated["coding"] += concept("401.9", system="http://hl7.org/fhir/sid/icd-9-cm")["coding"]
    resources = [
        coded("Condition", "1", "") | {"code": translated},
        coded("Procedure", "2", "0BH17EZ", "http://www.cms.gov/Medicare/Coding/ICD10"),
        coded("Procedure", "3", "96.04", "http://hl7.org/fhir/sid/icd-9-cm"),
        coded("Procedure", "4", "0016070", "http://snomed.info/sct"),
        coded("Condition", "5", "Asthma"),
        coded("Condition", "6", "E11.9", category=[concept("problem-list-item")]),
        coded("Condition", "7", "E11.9", verificationStatus=concept("refuted")),
        coded("Procedure", "8", "0BH17EZ", "http://www.cms.gov/Medicare/Coding/ICD10", status="not-done"),
        coded("Condition", "9", "E11.9", encounter={}),
        resource("Observation", "10"),
    ]
    assert [" ".join(filter(None, row)) for row in read(tmp_path, resources, "kind", "code")] == [
        *("code I10", "code 0BH17EZ", "code 96.04", "other_system", "other_system", "problem_list"),
        *("no_code E11.9", "no_code 0BH17EZ", "no_encounter", "other_resource"),
    ]


def test_the_facts_of_an_encounter_and_of_its_diagnoses(tmp_path):
    poa = {"url": "http://hl7.org/fhir/us/qicore/StructureDefinition/qicore-encounter-diagnosisPresentOnAdmission"}
    listed = {"condition": {"reference": "Condition/c"}, "rank": 1}
    encounter = about(
        "Encounter",
        "e",
        period={"start": "2024-03-04T23:30:00-05:00"},
        serviceType={"text": "Cardiology"},
        hospitalization={"dischargeDisposition": concept("snf")},
        diagnosis=[listed | {"extension": [poa | {"valueCodeableConcept": concept("N")}]}],
    )
    coverage = resource("Coverage", "v", beneficiary={"reference": "Patient/p"}, payor=[{"display": "Medicare"}])
    resources = [encounter | {"class": {"code": "IMP"}}, coded("Condition", "c", "I10", encounter={}), coverage]
    stay, code, _ = read(tmp_path, resources)
    facts = [stay[fact] for fact in ("at", "encounter_class", "service", "payer", "discharge_status")]
    assert facts == [datetime(2024, 3, 4, 23, 30), "inpatient", "Cardiology", "Medicare", "snf"]
    assert (code["encounter_id"], code["rank"], code["poa"]) == ("e", 1, "N")


def test_patients_and_their_merges(tmp_path):
    link = [{"type": "replaced-by", "other": {"reference": "Patient/p"}}]
    resources = [resource("Patient", "p", gender="female", birthDate="1950"), resource("Patient", "q", link=link)]
    assert read(tmp_path, resources, "kind", "patient_id", "former_id", "sex", "at") == [
        ("patient", "p", None, "F", datetime(1950, 1, 1)),
        ("merge", "p", "q", None, None),
    ]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (document("d", content=[{"attachment": {"data": "Mr Zorblatt!"}}]), "not whole base64"),
        (document("d", content=[attachment("Zorblätt", encoding="cp1252")]), "charset"),
        (document("d", date="Zorblatt"), "DocumentReference.date"),
        (document("d", subject="Zorblatt"), "DocumentReference.subject"),
        ({"resourceType": "Patient"}, "Patient.id is missing"),
        (resource("Bundle", "b", entry=[{"resource": document("d")}]), "is a Bundle"),
    ],
)
def test_a_bad_resource_is_named_without_its_text(tmp_path, bad, cause):
    with pytest.raises(InputError, match=rf"00\.ndjson, line 1.*{cause}") as refusal:
        read(tmp_path, [bad])
    assert "Zorbl" not in str(refusal.value)


def test_a_file_of_resources_in_another_form_is_refused(tmp_path):
    (tmp_path / "DocumentReference.ndjson.zip").touch()
    with pytest.raises(InputError, match=r"ndjson\.zip is not named as"):
        read(tmp_path, [document("d")])


def test_a_real_export_reads_whole(shared):
    rows = rows_of(fhir_source(shared / "data/fhir-bulk"))
    kinds = Counter(row["kind"] for row in rows)
    assert (kinds["note"], kinds["patient"], kinds["code"]) == (1215, 13, 0)
    assert all(row["text"] and row["encounter_id"] for row in rows if row["kind"] == "note")
