import bz2
import random
from datetime import date, datetime

import pytest

import medcode_spark as medcode
from medcode_spark import commands
from medcode_spark.errors import InputError
from tests.support import fhir
from tests.support.lakehouse import commits, current_results, rows
from tests.support.models import WORDS, save_random_mvc
from tests.support.own_tables import CODES, MAPPING, NOTES, STAYS, frame, write_tables, write_workbook

ALL_NOTES = "SELECT note_id, encounter_id, patient_id, written_at, text FROM notes ORDER BY 1"
ALL_CODES = "SELECT encounter_id, code, rank FROM billed_codes ORDER BY 1, 2"


@pytest.mark.slow
def test_delta_and_catalog_tables_load_as_their_csv_files_do(spark, tmp_path):
    lake, mapping = tmp_path / "lake", write_tables(tmp_path)
    summary = medcode.ingest_table(spark, lake, mapping)
    assert summary.files["codes.csv"] == {"rows": 4, "loaded": 3, "other_system": 1}
    assert rows(spark, lake, ALL_NOTES)[0] == ("1", "100", "007", datetime(2024, 3, 4, 8, 30), NOTES[0][-1])
    assert rows(spark, lake, "SELECT title FROM code_titles WHERE code = 'J18.9'") == [
        ("Pneumonia, unspecified organism",)
    ]
    before, typed = commits(lake), {"Signed": "timestamp_ntz", "CSN": "double"}
    notes = spark.createDataFrame(frame("notes", NOTES)).drop("MRN")
    notes.withColumns({name: notes[name].cast(kind) for name, kind in typed.items()}).write.format("delta").save(
        str(tmp_path / "delta")
    )
    spark.createDataFrame(frame("codes", CODES)).createOrReplaceTempView("own_codes")
    elsewhere = {
        "name": "ward",
        "notes": MAPPING["notes"] | {"path": str(tmp_path / "delta"), "patient_id": None},
        "billed_codes": MAPPING["billed_codes"] | {"path": None, "table": "own_codes"},
    }
    assert medcode.ingest_table(spark, lake, elsewhere).tables["notes"]["unchanged"] == 2
    with pytest.raises(InputError, match=r"250 looks like 25000 .* `codes_as_written: true`"):
        medcode.ingest_table(
            spark, lake, write_tables(tmp_path, codes=[("200", "1", "9", "250"), ("200", "2", "9", "401.9")])
        )
    assert commits(lake) == before


def test_split_notes_workbooks_omop_and_fhir_load(spark, tmp_path):
    lake, keys = tmp_path / "lake", {"encounter_id": "stay", "patient_id": "mrn"}
    (parts := tmp_path / "notes").mkdir()
    (parts / "a.dat").write_text("id|line|stay|mrn|body\n1|3|5|7|kalemia</div>\n1|1|5|7|<div>Sin neumonía", "cp1252")
    (parts / "b.csv.bz2").write_bytes(bz2.compress(b"id,line,stay,mrn,body\n2,1,5,7,Gout.\n1,2,5,7,</div><div>Hypo"))
    stays = write_workbook(tmp_path / "stays.xlsx", Stays=[["stay", "mrn", "type", "plan"], [5, 7, "IP", "Medicare"]])
    (tmp_path / "codes.csv").write_text("stay,mrn,dx,poa\n5,7,E87.6,Y")
    mapping = {
        "encoding": "windows-1252",
        "notes": {"path": str(parts), "note_id": "id", "line": "line", "text": "body", **keys},
        "encounters": {"path": str(stays), "encounter_class": "type", "payer": "plan", **keys},
        "billed_codes": {"path": str(tmp_path / "codes.csv"), "code": "dx", "system": "ICD10CM", "poa": "poa", **keys},
    }
    summary = medcode.ingest_table(spark, lake, mapping)
    assert summary.files["notes/a.dat"] == {"rows": 2, "loaded": 1, "continuation": 1}

    (cdm := tmp_path / "cdm").mkdir()
    visit = "person_id,visit_occurrence_id"
    for table, text in {
        "note": f"{visit},note_id,note_date,note_text\n8,6,3,2024-03-04,Former smoker.",
        "visit_occurrence": f"{visit},visit_start_date,visit_end_date,visit_concept_id\n8,6,2024-03-04,,9202",
        "condition_occurrence": f"{visit},condition_source_value,condition_type_concept_id\n8,6,I10,32840",
        "procedure_occurrence": f"{visit},procedure_source_value\n8,6,5880005",
        "observation": f"{visit},observation_source_value,observation_source_concept_id\n8,6,smoker,12345678901",
    }.items():
        (cdm / f"{table}.csv").write_text(text)
    concepts = [(12345678901, "ICD10CM", "Z87.891"), (2, "SNOMED", "5880005")]
    spark.createDataFrame(concepts, "concept_id long, vocabulary_id string, concept_code string").write.format(
        "delta"
    ).save(str(cdm / "concept"))
    commands.ingest_omop(spark, lake, cdm)

    replacing = fhir.document("new", relatesTo=[{"code": "replaces", "target": {"reference": "DocumentReference/old"}}])
    export = fhir.write_export(tmp_path / "fhir", fhir.document("old"), replacing, fhir.coded("Condition", "c", "M109"))
    commands.ingest_fhir(spark, lake, export)

    assert rows(spark, lake, "SELECT note_id, text FROM notes ORDER BY 1") == [
        ("1", "Sin neumonía\nHypokalemia"),
        ("2", "Gout."),
        ("3", "Former smoker."),
        ("new", "Gout."),
    ]
    billed = (
        "SELECT code, poa, encounter_class, payer FROM billed_codes JOIN encounters USING (encounter_id) ORDER BY 1"
    )
    assert rows(spark, lake, billed) == [
        ("E87.6", "Y", "inpatient", "Medicare"),
        ("M10.9", None, None, None),
        ("Z87.891", None, "outpatient", None),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "complete"), [(0, False), (1, False), (2, True)])
def test_any_history_of_nights_ends_as_a_full_rebuild_does(spark, tmp_path, seed, complete):
    draw, model = random.Random(seed), save_random_mvc(tmp_path / "model").uri
    stays = [(str(stay), str(stay // 2), "2024-01-01", "2024-01-02") for stay in range(12)]
    notes, history, codes = {}, {}, {}
    for _ in range(4):
        touched = draw.sample(range(20), 12)
        for number in touched:
            (stay, patient, *_), text = draw.choice(stays), " ".join(draw.choices(WORDS, k=8))
            new, old = (str(number), stay, patient, "2024-01-01", "Signed", text), notes.get(number)
            amended, moved, retracted = (
                (old and (*old[:5], text)),
                (old and (*new[:3], *old[3:])),
                (old and (*old[:4], "Deleted", old[5])),
            )
            notes[number] = draw.choice([amended, moved, retracted, history[number][0]]) if old else new
            history.setdefault(number, []).append(notes[number])
        rebilled = {stay: draw.sample(["I10", "R05.9", "J18.9"], 2) for stay, *_ in draw.sample(stays, 4)}
        codes |= rebilled
        live = [note for note in notes.values() if note[4] == "Signed"]
        sent = live if complete else [notes[number] for number in touched]
        billed, all_billed = (
            [(stay, rank, "10", code) for stay, own in some.items() for rank, code in enumerate(own)]
            for some in (rebilled, codes)
        )
        night = write_tables(tmp_path / "night", sent, stays, all_billed if complete else billed, complete=complete)
        medcode.ingest_table(spark, tmp_path / "nightly", night)
        medcode.code(spark, tmp_path / "nightly", model)
    medcode.ingest_table(spark, tmp_path / "rebuilt", write_tables(tmp_path / "all", live, stays, all_billed))
    medcode.code(spark, tmp_path / "rebuilt", model)
    nightly, rebuilt = (
        [rows(spark, lake, ALL_NOTES), rows(spark, lake, ALL_CODES), current_results(spark, lake)]
        for lake in (tmp_path / "nightly", tmp_path / "rebuilt")
    )
    assert nightly == rebuilt
    assert 0 < len(live) < len(notes)


@pytest.mark.slow
def test_a_split_by_date_holds_for_later_ingests_and_a_release_renews_the_flags(spark, tmp_path):
    lake, model = tmp_path / "lake", save_random_mvc(tmp_path / "model").uri
    medcode.ingest_table(spark, lake, write_tables(tmp_path))
    assert commands.split(spark, lake, dev_from=date(2020, 1, 1), test_from=date(2025, 1, 1)) == {"dev": 1, "train": 1}
    later = [("300", "8", "2024-05-01", ""), ("400", "9", "2025-01-01", ""), ("500", "10", "", "")]
    medcode.ingest_table(spark, lake, write_tables(tmp_path, stays=STAYS + later))
    splits = rows(spark, lake, "SELECT split FROM encounters ORDER BY encounter_id")
    assert splits == [("dev",), ("train",), ("returning",), ("test",), ("undated",)]

    billable = """SELECT encounter_id, code FROM suggestions
        WHERE system = 'ICD9CM' AND NOT array_contains(flags, 'not_billable')"""
    medcode.code(spark, lake, model, min_score=0)
    assert ("200", "400.9") not in rows(spark, lake, billable)
    (tmp_path / "release.txt").write_text("4009 Made up\n")
    commands.ingest_codes(spark, lake, tmp_path / "release.txt", system="icd9cm", start=date(2015, 1, 1))
    medcode.code(spark, lake, model, min_score=0)
    # No release covers the stay of 2024, so every code that was ever billable passes there.
    assert sorted(rows(spark, lake, billable)) == [("100", "400.9"), ("100", "401.9"), ("200", "400.9")]
