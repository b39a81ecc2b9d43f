import io
import json
import os
import sys

import pytest
import typer

import medcode_spark as medcode
from medcode_spark.cli.main import app, main
from medcode_spark.synthetic.hospital import write_hospital
from tests.support.lakehouse import REPOSITORY, commits, rows, run
from tests.support.mimic import note, write_export
from tests.support.own_tables import write_tables
from tests.support.privacy import NAME, PATIENT, TEXT, holders

NOTES = [note(number, PATIENT, f"stay{number}x", TEXT) for number in range(1, 5)]
CODES = [(PATIENT, f"stay{number}x", 1, "4280") for number in range(1, 5)]


def test_an_erased_patient_is_in_no_file_and_does_not_come_back(spark, coded, tmp_path, capsys, monkeypatch):
    export = write_export(tmp_path / "export", NOTES, CODES)
    medcode.ingest_mimic3(spark, coded, export)
    medcode.code(spark, coded, "small")
    assert {os.path.dirname(file) for file in holders(coded)} == {"notes"}
    before, command = commits(coded), ["erase", "--patient", PATIENT, "--lakehouse", str(coded)]
    monkeypatch.setattr(sys, "stdin", io.StringIO(""))
    with pytest.raises(SystemExit, match="1"):
        main(command)
    assert ("rows to erase" in capsys.readouterr().err, commits(coded)) == (True, before)
    main([*command, "--yes", "--json"])
    erased = json.loads(capsys.readouterr().out)["rows"]
    assert erased == dict.fromkeys(["notes", "encounters", "billed_codes", "results"], 4)
    assert medcode.ingest_mimic3(spark, coded, export).files["NOTEEVENTS.csv"]["erased"] == 4
    assert [holders(coded, word) for word in (NAME, PATIENT, "stay1x")] == [[], [], []]
    assert rows(spark, coded, "SELECT count(*) FROM coded_encounters") == [(500,)]


QUICK = "--set max_epochs=1 --set dimensions=8 --set filters=4"
# With the exit status that each must have. These take a note from an export to a reviewer.
MAIN_COMMANDS = {
    "setup --no-books": 0,
    "ingest mimic3 input/hospital": 0,
    "ingest mimic3 input/planted": 0,
    "ingest mimic3 input/truncated": 1,
    "ingest mimic3 input/shifted": 1,
    "ingest fhir input/fhir": 1,
    "ingest table input/own/mapping.yaml": 1,
    "ingest brat input/brat --system ICD9CM": 1,
    "ingest codes input/a.txt --system ICD9CM --from 2020-01-01": 1,
    "train linker --name linker --set encoder=null --set folds=2": 0,
    "code linker": 0,
    "code missing": 1,
    "suggest linker input/a.txt --json": 0,
    "suggest linker input/latin.txt": 1,
    "sql 'SELECT int(text) FROM notes WHERE text LIKE \"Mr %\"'": 1,
    "sql 'SELECT raise_error(text) FROM notes WHERE text LIKE \"Mr %\"'": 1,
    "cohort input/cohort.yaml --sample 50": 0,
    "review --encounter stay1x --output work/asked.html": 0,
    "review --encounter nobody --output work/other.html": 1,
    "export suggestions work/suggestions.csv": 0,
    "erase --patient nobody --yes": 1,
}
OTHER_COMMANDS = {
    "synth work/more --admissions 3": 0,
    "demo": 1,
    "embed --set dimensions=8": 0,
    f"train mvc-rlda --name m {QUICK}": 0,
    f"train mvc-rlda --name m {QUICK} --set learning_rate=1e30": 1,
    "train flat-svm --name m": 0,
    "train crf --name crf": 1,
    f"tune --trials 1 --epochs 1 {QUICK}": 0,
    "ablate flat-svm": 1,
    "reproduce --split none": 1,
    "evaluate m linker": 0,
    "promote m": 0,
    "promote m --rollback": 0,
    "runs": 0,
    "split --dev-from 1900-01-01": 1,
    "score input/a.txt input/a.txt": 1,
    "export codiesp m work/submission --split train": 0,
    "export omop work/cdm": 1,
}


def test_the_privacy_test_knows_every_command():
    covered = {line.split()[0] for line in MAIN_COMMANDS | OTHER_COMMANDS} | {"build-horovod"}  # which reads no data
    assert covered == set(typer.main.get_command(app).commands)


def write_inputs(inputs):
    write_hospital(inputs / "hospital", admissions=120, codes=8, words=40, vocabulary=100)
    write_export(inputs / "planted", NOTES, CODES)
    cut = write_export(inputs / "truncated", NOTES) / "NOTEEVENTS.csv"
    cut.write_bytes(cut.read_bytes()[:-9])
    write_export(inputs / "shifted", [note(1, 1, 1, "", date=TEXT)])
    write_tables(inputs / "own", codes=[("100", "1", "10", TEXT)])
    for folder in ("brat", "fhir"):
        (inputs / folder).mkdir()
    texts = {"brat/a.txt": TEXT, "brat/a.ann": f"T1\tName 0 5\t{NAME}\n#1\tAnnotatorNotes T1\t428.0\n", "a.txt": TEXT}
    texts["cohort.yaml"] = "name: a\nsource: either\ninclude: {charlson: congestive_heart_failure}"
    texts["fhir/DocumentReference.ndjson"] = f'{{"resourceType": "DocumentReference", "description": "{TEXT}'
    for name, text in texts.items():
        (inputs / name).write_text(text)
    (inputs / "latin.txt").write_bytes(f"{NAME} é".encode("latin-1"))


def run_watched(folder, commands):
    """Fails if a command prints the planted name, reaches the network or ends with another status."""
    work = folder / "work"
    (work / "tmp").mkdir(parents=True, exist_ok=True)
    # MLflow's telemetry turns itself off in CI and under pytest, which would hide it.
    environment = {key: os.environ[key] for key in ("PATH", "JAVA_HOME", "PYTHONPATH") if key in os.environ}
    environment |= {"HOME": str(work), "TMPDIR": str(work / "tmp"), "MEDCODE_LAKEHOUSE": str(work / "lake")}
    script = REPOSITORY / "tests/support/watched_job.py"
    output = run(sys.executable, script, json.dumps(list(commands)), work / "record", cwd=folder, env=environment)
    record = json.loads((work / "record").read_text())
    assert dict(zip(commands, record.pop("statuses"), strict=True)) == commands, output.stderr
    assert record == {"reached": [], "listening": []}
    assert NAME.lower() not in (output.stdout + output.stderr).lower()
    return output.stdout


def assert_only_the_notes_hold_the_name(folder):
    outside = [file for file in holders(folder) if os.path.dirname(file) != "work/lake/notes"]
    assert [file for file in outside if not file.startswith("input/")] == ["work/asked.html"]
    lake = folder / "work/lake"
    assert [one.name for one in (lake, *lake.iterdir()) if one.is_dir() and one.stat().st_mode & 0o77] == []


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    write_inputs(folder / "input")
    run_watched(folder, MAIN_COMMANDS)
    return folder


@pytest.mark.spark
def test_a_planted_name_stays_in_the_notes_and_nothing_leaves_the_machine(planted):
    assert_only_the_notes_hold_the_name(planted)


@pytest.mark.slow
@pytest.mark.spark
def test_nor_does_any_other_command_spread_the_name_and_an_erasure_removes_it(planted):
    run_watched(planted, OTHER_COMMANDS)
    assert_only_the_notes_hold_the_name(planted)
    erasure = json.loads(run_watched(planted, {f"erase --patient {PATIENT} --yes --json": 0}))
    assert erasure["models"] == ["linker/1", "m/1", "m/2"]
    assert {"cohort_members", "training_patients"} < erasure["rows"].keys()
    work = planted / "work"
    assert holders(work / "lake") == holders(work / "lake", PATIENT) == holders(work / "tmp") == []
