import json
import os
import subprocess

import pytest

import medcode_spark as medcode
from medcode_spark.errors import MedcodeError
from tests.support.lakehouse import MEDCODE, rows

NAME = "builtin:icd10"


def assigned(found):
    return {one.code: one for one in found if one.assigned}


def test_standard_input_needs_no_java_and_shows_the_final_set_first():
    options = {"env": os.environ | {"PATH": "", "JAVA_HOME": "/none"}, "text": True, "capture_output": True}
    command, note = [MEDCODE, "suggest", NAME, "-"], "Denies asthma. CAD s/p CABG"
    shown = subprocess.run(command, input=note, check=True, **options).stdout
    assert shown.index("I25.10") < shown.index("Z95.1") < shown.index("Not assigned") < shown.index("J45.909")
    found = json.loads(subprocess.run([*command, "--json"], input=note, check=True, **options).stdout)["suggestions"]
    assert {one["code"]: one["rank"] for one in found} == {"I25.10": 1, "Z95.1": 2, "J45.909": None}


def test_a_folder_of_text_html_and_rtf_gives_the_same_codes_with_evidence_in_each_file(tmp_path):
    notes = {
        "a.txt": "No fever\nHypokalemia\n",
        "more/b.html": "<html><style>p {color: red}</style><p>No&nbsp;fever</p><p><b>Hypokalemia</b></p></html>",
        "more/c.rtf": r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}No fever\par \b Hypokalemia\b0\par}",
    }
    (tmp_path / "more").mkdir()
    for name, text in (notes | {".hidden": "Gout"}).items():
        (tmp_path / name).write_text(text)
    for text, (encounter, found) in zip(notes.values(), medcode.suggest(NAME, [tmp_path]), strict=True):
        ((code, one),) = assigned(found).items()
        ((start, end),) = one.evidence[0].spans
        assert (code, text[start:end], encounter.notes[0].text) == ("E87.6", "Hypokalemia", text)


def test_top_keeps_the_final_set_and_never_changes_it(tmp_path):
    (file := tmp_path / "a.txt").write_text("Assessment: no gout. Hypertension. CKD stage 4.")
    ((_, found),) = medcode.suggest(NAME, [file], top=2)
    assert {one.code for one in found} == {"I12.9", "N18.4"}


def test_a_users_own_abbreviations(tmp_path, monkeypatch):
    (tmp_path / "own.csv").write_text("ZQX,acute pancreatitis\n")
    (file := tmp_path / "a.txt").write_text("Assessment: ZQX.")
    monkeypatch.setenv("MEDCODE_ABBREVIATIONS", str(tmp_path / "own.csv"))
    monkeypatch.setenv("MEDCODE_CACHE", str(tmp_path / "cache"))
    ((_, found),) = medcode.suggest(NAME, [file])
    assert list(assigned(found)) == ["K85.90"]


@pytest.mark.parametrize(("model", "options"), [("builtin:icd9", {}), (NAME, {"encounter_class": "ward"})])
def test_a_wrong_name_says_what_is_right(tmp_path, model, options):
    (file := tmp_path / "a.txt").write_text("Gout.")
    with pytest.raises(MedcodeError, match=r"builtin:icd10|inpatient"):
        list(medcode.suggest(model, [file], **options))


@pytest.mark.main_job
def test_the_nightly_job_stores_ranks_and_reasons_and_follows_each_encounters_facts(spark, tmp_path):
    def load(second_class):
        (tmp_path / "stays.csv").write_text(
            f"stay,patient,left,class\n1,1,2019-05-01,outpatient\n2,2,2025-01-05,{second_class}\n3,1,2025-01-05,\n"
        )
        medcode.ingest_table(spark, lake, mapping)
        return medcode.code(spark, lake, NAME)

    lake = tmp_path / "lake"
    (tmp_path / "notes.csv").write_text(
        "id,stay,text\n1,1,Hypertension. CKD stage 4. Cough. BPH.\n2,2,Diagnosis: probable pneumonia.\n"
    )
    (tmp_path / "patients.csv").write_text("patient,sex,born\n1,F,1950-01-01\n2,M,\n")
    columns = {
        "notes": {"note_id": "id", "encounter_id": "stay", "text": "text"},
        "stays": {"encounter_id": "stay", "patient_id": "patient", "ended_at": "left", "encounter_class": "class"},
        "patients": {"patient_id": "patient", "sex": "sex", "born_at": "born"},
    }
    mapping = {
        name.replace("stays", "encounters"): {"path": str(tmp_path / f"{name}.csv"), **own}
        for name, own in columns.items()
    }
    query = "SELECT code, rank, reason IS NOT NULL, description IS NOT NULL FROM suggestions WHERE assigned ORDER BY 1"
    first = [("I12.9", 1, True, True), ("N18.4", 2, False, True), ("R05", 3, True, True)]
    assert (load("outpatient").coded, rows(spark, lake, query)) == (2, first)
    assert rows(spark, lake, "SELECT flags FROM suggestions WHERE code = 'N40.0'") == [(["sex"],)]
    assert (load("inpatient").coded, rows(spark, lake, query)) == (1, sorted([*first, ("J18.9", 1, False, True)]))
