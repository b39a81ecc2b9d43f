import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import medcode_spark as medcode
from medcode_spark.errors import MedcodeError
from medcode_spark.records import MAX_ENCOUNTER_CHARS
from tests.support.lakehouse import MEDCODE, commits, current_results, kill_tree, rows
from tests.support.mimic import note, write_awkward, write_export
from tests.support.models import save_random_mvc


@pytest.mark.main_job
def test_every_encounter_is_coded_and_sql_finds_the_evidence(spark, clean):
    lake, summary, results = clean
    assert (summary.encounters, summary.coded, summary.model, len(results)) == (500, 500, "small/1", 500)
    passages = rows(
        spark,
        lake,
        """SELECT lower(substring(text, span[0] + 1, span[1] - span[0]))
        FROM (SELECT evidence[0].note_id AS note_id, evidence[0].spans[0] AS span
              FROM suggestions WHERE code = '427.31' AND score > 0.9)
        JOIN notes USING (note_id)""",
    )
    assert sum("atrial" in text or "fibrillation" in text for (text,) in passages) > 0.9 * len(passages) > 10


def test_an_unchanged_night_scores_and_writes_nothing(spark, coded):
    before, summary = commits(coded), medcode.code(spark, coded, "small")
    assert (summary.coded, summary.unchanged, commits(coded)) == (0, 500, before)


@pytest.mark.main_job
def test_a_change_recodes_its_encounter_and_leaves_no_stale_code(spark, coded, tmp_path):
    assigned = "SELECT code FROM suggestions WHERE encounter_id = '1' AND score > 0.8 ORDER BY 1"
    first, addendum = (
        note(1, 1, 1, "Treated for atrial fibrillation."),
        note(2, 1, 1, "Known congestive heart failure."),
    )
    retractions = [note(number, 1, 1, "", error=1) for number in (1, 2)]
    nights = [([first], ["427.31"]), ([addendum, retractions[0]], ["428.0"]), (retractions, [])]
    for notes, expected in nights:
        medcode.ingest_mimic3(spark, coded, write_export(tmp_path / "export", notes))
        summary = medcode.code(spark, coded, "small")
        assert (summary.coded + summary.no_text, summary.unchanged) == (1, 500)
        assert rows(spark, coded, assigned) == [(code,) for code in expected]
    history = "SELECT status FROM results WHERE encounter_id = '1' ORDER BY revision"
    assert rows(spark, coded, history) == [("coded",), ("coded",), ("no_text",)]


@pytest.mark.slow
def test_bad_encounters_get_a_status_and_a_new_model_codes_only_what_is_pending(spark, coded, tmp_path):
    export = write_awkward(tmp_path / "export")
    with open(export / "NOTEEVENTS.csv", "a") as notes:
        notes.write(f"8,9,400,2150-01-01,,,Nursing,Report,,,{'a' * (MAX_ENCOUNTER_CHARS + 1)}\n")
    medcode.ingest_mimic3(spark, coded, export)
    other = save_random_mvc(tmp_path / "other").uri
    summary = medcode.code(spark, coded, other, min_score=0)
    assert (summary.coded, summary.no_text, summary.too_long, summary.unchanged) == (2, 1, 1, 500)
    statuses = "SELECT status FROM coded_encounters WHERE length(encounter_id) = 3 ORDER BY encounter_id"
    assert [status for (status,) in rows(spark, coded, statuses)] == ["coded", "coded", "no_text", "too_long"]
    fever = "SELECT DISTINCT inline(evidence) FROM suggestions WHERE encounter_id = '200'"
    assert rows(spark, coded, fever) == [("6", [[2, 7]])]
    assert medcode.code(spark, coded, other, backfill=True).coded == 500
    assert rows(spark, coded, "SELECT DISTINCT model_digest FROM coded_encounters") == [(summary.model_digest,)]


def test_a_bad_model_fails_before_anything_is_written(spark, trained, lakehouse):
    before = commits(lakehouse)
    Path(lakehouse, "models", trained[1].digest, "weights.safetensors").write_bytes(b"")
    with pytest.raises(MedcodeError, match="damaged"):
        medcode.code(spark, lakehouse, "small")
    assert commits(lakehouse) == before


@pytest.mark.slow
def test_two_runs_at_once_end_as_one_does(spark, lakehouse, clean):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda size: medcode.code(spark, lakehouse, "small", part_chars=size), (100_000, 10**9)))
    assert current_results(spark, lakehouse) == clean[2]


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0, 0.4, 0.9, 1.5])
def test_a_killed_run_resumes_and_ends_as_a_clean_one_does(spark, lakehouse, clean, delay):
    process = subprocess.Popen([MEDCODE, "code", "small", "--lakehouse", lakehouse, "--part-chars", "30000"])
    while not list(lakehouse.glob("results/_delta_log/*01.json")):
        assert process.poll() is None
        time.sleep(0.05)
    time.sleep(delay)
    kill_tree(process)
    summary = medcode.code(spark, lakehouse, "small")
    assert 0 < summary.coded < 500
    assert current_results(spark, lakehouse) == clean[2]
    assert list((lakehouse / "scratch").iterdir()) == []
