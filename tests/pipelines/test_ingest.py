import csv
import gzip
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

import medcode_spark as medcode
from medcode_spark.errors import InputError
from tests.support.codiesp import write_corpus
from tests.support.lakehouse import commits, rows
from tests.support.mimic import AWKWARD_NOTES, note, write_awkward, write_csv, write_export

CODES = "SELECT encounter_id, system, code FROM billed_codes ORDER BY encounter_id, system, rank"
AWKWARD_CODES = [
    *(("100", "ICD9CM", code) for code in ("401.9", "038.9", "E849.7", "V58.61")),
    *(("100", "ICD9Proc", code) for code in ("40.19", "00.66")),
    *(("200", "ICD9CM", code) for code in ("600.9", "486")),
    *(("200", "ICD9Proc", code) for code in ("01.17", "11.7")),
]


@pytest.fixture(scope="module")
def awkward(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    return folder / "lake", medcode.ingest_mimic3(spark, folder / "lake", write_awkward(folder / "export"))


@pytest.fixture
def lake(awkward, tmp_path):
    return shutil.copytree(awkward[0], tmp_path / "my lake [2]")


def test_awkward_rows(spark, awkward):
    from medcode_spark.lakehouse.encounters import with_notes

    lake, summary = awkward
    stored = rows(spark, lake, "SELECT note_id, encounter_id, category, text FROM notes ORDER BY 1")
    assert stored == [
        (str(row[0]), str(row[2]) or None, row[6].strip(), row[10] or None) for row in AWKWARD_NOTES if row[0] != 4
    ]
    assert rows(spark, lake, CODES) == AWKWARD_CODES
    assert summary.files == {
        "NOTEEVENTS.csv": {"rows": 7, "loaded": 6, "marked_as_error": 1},
        "DIAGNOSES_ICD.csv": {"rows": 7, "loaded": 6, "no_code": 1},
        "PROCEDURES_ICD.csv": {"rows": 5, "loaded": 4, "duplicate": 1},
    }
    assert (summary.notes_without_encounter, summary.notes_without_text) == (1, 1)
    assert rows(spark, lake, "SELECT title FROM code_titles WHERE code = '038.9'") == [("Unspecified septicemia",)]
    encounters, notes = (medcode.sql(spark, lake, f"SELECT * FROM {name}") for name in ("encounters", "notes"))
    ordered = with_notes(encounters.select("encounter_id"), notes, None, 1).select("encounter_id", "note_ids")
    assert dict(ordered.collect()) == {"100": ["3", "1", "2"], "200": ["6"]}


def test_the_lakehouse_is_private_and_its_logs_hold_no_text(awkward):
    lake, _ = awkward
    assert lake.stat().st_mode & 0o077 == 0
    assert not any("Chills" in (lake / commit).read_text() for commit in commits(lake))
    assert list((lake / "scratch").iterdir()) == []


def test_a_repeat_commits_nothing(spark, lake, tmp_path):
    before = commits(lake)
    summary = medcode.ingest_mimic3(spark, lake, write_awkward(tmp_path / "export"))
    assert commits(lake) == before
    assert summary.tables["notes"] == {"added": 0, "updated": 0, "unchanged": 6, "removed": 0}


def test_a_partial_export_amends_retracts_and_rebills_only_what_it_mentions(spark, lake, tmp_path):
    notes = [note(1, 7, 100, "Amended."), note(2, 7, 100, "", error=1), *[note(8, 8, 400, "New stay.")] * 2]
    export = write_export(tmp_path / "export", notes, diagnoses=[(7, 100, 1, "4280")], procedures=[(8, 200, "", "")])
    summary = medcode.ingest_mimic3(spark, lake, export)
    assert summary.tables["notes"] == {"added": 1, "updated": 1, "unchanged": 0, "removed": 1}
    assert summary.files["NOTEEVENTS.csv"] == {"rows": 4, "loaded": 2, "duplicate": 1, "marked_as_error": 1}
    stored = rows(spark, lake, "SELECT note_id, text FROM notes ORDER BY 1")
    assert ([note_id for note_id, _ in stored], stored[0][1]) == (list("135678"), "Amended.")
    assert rows(spark, lake, CODES) == [("100", "ICD9CM", "428.0"), *AWKWARD_CODES[4:8]]
    assert rows(spark, lake, "SELECT count(*), count(DISTINCT patient_id, split) FROM encounters") == [(4, 3)]


@pytest.mark.parametrize(
    ("notes", "diagnoses", "cause"),
    [
        ([note(9, 7, 100, "Fine.")], [(7, 100, 1, "not a code")], "DIAGNOSES_ICD.csv, line 2"),
        ([note(9, 7, 100, "One."), note(9, 7, 100, "Other.")], [], "line 2 and NOTEEVENTS.csv, line 3 .* differ"),
        ([note(9, 7, 100, "One.")], [(8, 100, 1, "486")], "two patients"),
    ],
)
def test_a_bad_export_leaves_the_tables_as_they_were(spark, lake, tmp_path, notes, diagnoses, cause):
    before = commits(lake)
    with pytest.raises(InputError, match=cause):
        medcode.ingest_mimic3(spark, lake, write_export(tmp_path / "export", notes, diagnoses))
    assert commits(lake) == before
    assert list((lake / "scratch").iterdir()) == []


@pytest.mark.slow
def test_published_splits_and_stay_dates_outlast_later_exports(spark, lake, tmp_path):
    export = write_awkward(tmp_path / "export")
    stay = [7, 100, "2150-03-01 10:00:00", "2150-03-06 12:00:00"]
    write_csv(export / "admissions.csv", ["subject_id", "hadm_id", "admittime", "dischtime"], [stay])
    for split, ids in {"train": "", "dev": "100\n999\n", "test": "200\n"}.items():
        (tmp_path / f"{split}_full_hadm_ids.csv").write_text(ids)
    medcode.ingest_mimic3(spark, lake, export, splits=tmp_path)
    medcode.ingest_mimic3(spark, lake, write_export(tmp_path / "later", [note(8, 7, 100, "x"), note(9, 7, 400, "y")]))
    assert rows(spark, lake, "SELECT encounter_id, split, started_at FROM encounters ORDER BY 1") == [
        ("100", "dev", datetime(2150, 3, 1, 10)),
        ("200", "test", None),
        ("300", "unlisted", None),
        ("400", "dev", None),
    ]


@pytest.mark.slow
def test_two_ingests_at_once_add_each_row_once(spark, lake, tmp_path):
    export = write_export(tmp_path / "export", [note(8, 8, 400, "New stay.")], [(8, 400, 1, "486")])
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: medcode.ingest_mimic3(spark, lake, export), range(2)))
    counts = " UNION ALL ".join(
        f"SELECT count(*) FROM {name} WHERE encounter_id = '400'" for name in ("notes", "encounters", "billed_codes")
    )
    assert rows(spark, lake, counts) == [(1,)] * 3


@pytest.mark.slow
def test_codiesp_and_a_change_of_language(spark, lake, tmp_path):
    corpus = write_corpus(tmp_path / "corpus")
    summary = medcode.ingest_codiesp(spark, lake, corpus)
    assert summary.files["background/text_files"] == {"rows": 2, "loaded": 1, "duplicate": 1}
    cases = "SELECT encounter_id, split FROM encounters WHERE source = 'codiesp' ORDER BY 1"
    assert rows(spark, lake, cases) == [("a", "train"), ("b", "background")]
    assert rows(spark, lake, CODES)[-2:] == [("a", "ICD10CM", "J18.9"), ("a", "ICD10PCS", "3E03")]
    mentions = "SELECT code, substring(text, spans[1][0] + 1, 7) FROM mentions JOIN notes USING (note_id)"
    assert rows(spark, lake, mentions) == [("J18.9", "derecha")]
    medcode.ingest_codiesp(spark, lake, corpus, language="en")
    assert rows(spark, lake, mentions) == []


@pytest.mark.slow
def test_the_real_demo_tables_load_alike_in_both_header_styles(spark, shared, tmp_path):
    lower, lake = shared / "data/mimic-iii-demo", tmp_path / "lake"
    upper = tmp_path / "upper"
    upper.mkdir()
    for file in (lower / "quoted-uppercase").iterdir():
        shutil.copyfile(file, upper / file.name)
    header = ",".join(f'"{name}"' for name in (lower / "NOTEEVENTS.csv").read_text().strip().upper().split(","))
    (upper / "NOTEEVENTS.csv.gz").write_bytes(gzip.compress(header.encode()))
    tables = {file.name: list(csv.DictReader(file.read_text().splitlines())) for file in lower.glob("*.csv")}
    billed = sum(
        len({(row["hadm_id"], row["icd9_code"]) for row in table})
        for name, table in tables.items()
        if name.endswith("_ICD.csv")
    )

    summary = medcode.ingest_mimic3(spark, lake, lower)
    assert {name: counts["rows"] for name, counts in summary.files.items()} == {
        name: len(table) for name, table in tables.items()
    }
    counts = "SELECT (SELECT count(*) FROM encounters), (SELECT count(*) FROM patients), count(*) FROM billed_codes"
    assert rows(spark, lake, counts) == [(len(tables["ADMISSIONS.csv"]), len(tables["PATIENTS.csv"]), billed)]
    before, again = commits(lake), medcode.ingest_mimic3(spark, lake, upper)
    assert list(again.files.values()) == list(summary.files.values())
    assert commits(lake) == before


def test_the_shared_awkward_case(spark, shared, lake):
    summary = medcode.ingest_mimic3(spark, lake, shared / "cases/mimic3-awkward")
    assert summary.tables["billed_codes"] == {"added": 0, "updated": 0, "unchanged": 10, "removed": 0}
    first, second = (text for (text,) in rows(spark, lake, "SELECT text FROM notes ORDER BY note_id LIMIT 2"))
    assert (first.count("\n"), first.count('"'), second[-1]) == (4, 2, "\\")
