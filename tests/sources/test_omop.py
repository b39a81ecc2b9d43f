from datetime import datetime

from medcode_spark.sources.omop import omop_source
from tests.support.own_tables import rows_of


def write_omop(folder):
    tables = {
        "NOTE": "note_id,person_id,note_date,note_text,visit_occurrence_id\n1,7,2024-03-04,Fever.,100",
        "visit_occurrence": "visit_occurrence_id,person_id,visit_start_date,visit_end_date\n100,7,20240304,20240305",
        "person": "person_id,gender_concept_id,year_of_birth\n7,8532,1950",
        "condition_occurrence": "person_id,visit_occurrence_id,condition_source_value,condition_source_concept_id\n"
        "7,100,R50.9,1\n7,100,4280,2\n7,100,386661006,0\n7,,I10,0",
        "procedure_occurrence": "person_id,visit_occurrence_id,procedure_source_value\n7,100,99213\n7,100,0BH17EZ",
    }
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


def test_omop_takes_icd_source_codes_and_believes_the_concept_table(tmp_path):
    rows = rows_of(omop_source(None, write_omop(tmp_path)), "kind", "code", "sex", "at")
    assert rows[2] == ("patient", None, "F", datetime(1950, 1, 1))
    expected = ["R50.9", "428.0", "other_system", "no_encounter", "other_system", "0BH17EZ"]
    assert [code or kind for kind, code, *_ in rows[3:]] == expected
    concepts = 'concept_id\tconcept_name\tdomain_id\tvocabulary_id\tx\n1\t"a\tc\tICD10CM\tx\n2\tb\tc\tLocal\tx\n'
    (tmp_path / "CONCEPT.csv").write_text(concepts)
    assert rows_of(omop_source(None, tmp_path), "kind")[3:5] == [("code",), ("other_system",)]


def add(folder, table, columns, *rows):
    (folder / f"{table}.csv").write_text("\n".join([columns, *rows]))


def add_codes(folder, table, *rows, more=""):
    domain = table.partition("_")[0]
    columns = f"person_id,visit_occurrence_id,{domain}_source_value,{domain}_source_concept_id{more}"
    add(folder, table, columns, *(f"7,100,{row}" for row in rows))


def billed(folder, *keys, systems=()):
    rows = rows_of(omop_source(None, folder, systems))[3:]
    return [tuple(row.get(key) for key in keys) if keys else row.get("code", row["kind"]) for row in rows]


def test_codes_come_from_the_source_concept_in_every_domain(tmp_path):
    concepts = ["1,ICD10CM,I10", "2,ICD10CM,Z51.11", "3,ICD10CM,Z87.891", "4,ICD10CM,R82.4", "5,SNOMED,0016070"]
    add(write_omop(tmp_path), "concept", "concept_id,vocabulary_id,concept_code", *concepts)
    add_codes(tmp_path, "condition_occurrence", "Essential hypertension,1", ",1")
    add_codes(tmp_path, "procedure_occurrence", "chemo,2", "0016070,5")
    add_codes(tmp_path, "observation", "Z87891,3")
    add_codes(tmp_path, "measurement", "4471,4")
    assert billed(tmp_path) == ["I10", "I10", "Z51.11", "other_system", "Z87.891", "R82.4"]
    assert set(billed(tmp_path, systems=["ICD9CM"])) == {"other_system", "no_code"}


def test_without_concepts_only_what_is_surely_a_code_is_one(tmp_path):
    add_codes(write_omop(tmp_path), "condition_occurrence", "I10|Essential hypertension,0", "Asthma,0", "99213,0")
    add_codes(tmp_path, "procedure_occurrence", "5880005,0", "J1100,0", "Biopsy,0", "Z5111,0")
    add_codes(tmp_path, "observation", "Z87.891,0", "Smoker,0")
    add_codes(tmp_path, "measurement", "51881,0", "B12,0", "E11,0", "R82.4,0")
    assert [code for code in billed(tmp_path) if code != "other_system"] == ["I10", "Z51.11", "Z87.891", "R82.4"]


def test_a_laboratory_result_does_not_speak_for_the_bill(tmp_path):
    add_codes(write_omop(tmp_path), "measurement", "2345-7,0", ",0")
    assert billed(tmp_path, "kind", "encounter_id")[-2:] == [("other_system", None)] * 2


def test_a_problem_list_is_not_billed_and_a_status_gives_rank_and_poa(tmp_path):
    more = ",condition_type_concept_id,condition_status_concept_id,condition_status_source_value"
    rows = ["I10,0,32840,0,", "J18.9,0,32821,32902,", "R05.9,0,32821,46236988,", "N17.9,0,32821,0,N"]
    add_codes(write_omop(tmp_path), "condition_occurrence", *rows, more=more)
    assert billed(tmp_path, "kind", "rank", "poa")[:4] == [
        ("problem_list", None, None),
        ("code", 1, None),
        ("code", None, "Y"),
        ("code", None, "N"),
    ]


def test_the_facts_of_a_visit(tmp_path):
    columns = "visit_occurrence_id,person_id,visit_start_date,visit_end_date,visit_concept_id,care_site_id"
    visit = "100,7,2024-03-04,2024-03-05,9203,3,SNF"
    add(write_omop(tmp_path), "visit_occurrence", f"{columns},discharged_to_source_value", visit)
    add(tmp_path, "care_site", "care_site_id,care_site_name", "3,Cardiology")
    columns = "person_id,payer_plan_period_start_date,payer_plan_period_end_date,payer_source_value"
    add(tmp_path, "payer_plan_period", columns, "7,2020-01-01,2024-03-03,Aetna", "7,2024-03-04,2099-01-01,Medicare")
    facts = rows_of(omop_source(None, tmp_path), "encounter_class", "service", "payer", "discharge_status")
    assert facts[0] == ("emergency", "Cardiology", "Medicare", "SNF")
