import json
from datetime import date

import pytest

import medcode_spark as medcode
from medcode_spark import commands
from medcode_spark.cli.main import main
from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.schema import STATUSES
from medcode_spark.registry.lookup import resolve_model
from medcode_spark.registry.store import unity_name
from tests.support.lakehouse import commits, rows
from tests.support.mimic import note, write_export
from tests.support.models import SMALL

SPANISH = "Paciente ingresada durante varias semanas debido fiebre alta, dolor abdominal intenso. " * 3


def adds_up(run):
    return run["encounters"] == sum(run[name] for name in ("unchanged", "outside_range", "pending", *STATUSES))


def test_a_dry_run_a_range_and_unreadable_text_all_add_up_in_the_ledger(spark, lakehouse, tmp_path, capsys):
    before, until = commits(lakehouse), date(2104, 1, 1)
    ((early,),) = rows(spark, lakehouse, f"SELECT count(*) FROM encounters WHERE date(ended_at) <= '{until}'")
    dry = medcode.code(spark, lakehouse, "small", until=until, dry_run=True)
    assert (dry.pending, dry.outside_range, dry.coded, commits(lakehouse)) == (early, 500 - early, 0, before)
    first = medcode.code(spark, lakehouse, "small", until=until, backfill=True)
    assert (first.coded, first.status, first.drift) == (early, "ok", ())
    assert first.unknown_share == pytest.approx(first.training_unknown_share, abs=0.03)

    foreign = [note(number, number, number, SPANISH) for number in range(1, 301)]
    medcode.ingest_mimic3(spark, lakehouse, write_export(tmp_path / "export", foreign))
    with pytest.raises(SystemExit, match="1"):
        main(["code", "small", "--json", "--lakehouse", str(lakehouse)])
    output, errors = capsys.readouterr()
    assert "300 were unreadable" in errors
    second = json.loads(output)
    assert (second["coded"], second["unreadable"]) == (500 - early, 300)
    assert "of the words are unknown" in second["drift"][0]
    main(["runs", "--json", "--lakehouse", str(lakehouse)])
    ledger = json.loads(capsys.readouterr().out)
    assert [(run["status"], run["model"], adds_up(run)) for run in ledger] == [
        ("too_many_failures", "small/1", True),
        ("ok", "small/1", True),
    ]
    assert ledger[1]["encounters_a_second"] == pytest.approx(early / first.seconds)
    assert medcode.code(spark, lakehouse, "small", dry_run=True, allow_unreadable=True).pending == 300


@pytest.mark.slow
def test_only_a_model_that_is_no_worse_on_patients_new_to_both_is_promoted(spark, lakehouse):
    def champion():
        return resolve_model("small", lakehouse)[0]

    medcode.train(spark, lakehouse, name="small", settings=SMALL | {"max_steps": 1, "categories": "ECG"})
    worse = commands.promote(spark, lakehouse, "small")
    ((billed,),) = rows(spark, lakehouse, "SELECT count(*) FROM encounters WHERE split = 'test'")
    assert (worse.promoted, worse.candidate, worse.encounters, champion()) == (False, "small/2", billed, "small/1")
    assert worse.gain_interval[1] < 0

    # A change of split puts patients that the champion knows into the new test split.
    commands.split(spark, lakehouse, dev_from=date(2104, 1, 1), test_from=date(2105, 1, 1))
    medcode.train(spark, lakehouse, name="small", settings=SMALL | {"max_steps": 1})
    with pytest.raises(MedcodeError, match="is new to both"):
        commands.promote(spark, lakehouse, "small/3", split="train")
    with pytest.raises(MedcodeError, match="not promoted over"):
        commands.roll_back(lakehouse, "small")
    result = commands.promote(spark, lakehouse, "small/3", metric="precision_at_8")
    assert result.patients_left_out > result.encounters > 0

    commands.split(spark, lakehouse, dev_from=None)
    medcode.train(spark, lakehouse, name="small", settings=SMALL)
    assert (commands.promote(spark, lakehouse, "small").promoted, champion()) == (True, "small/4")
    assert commands.roll_back(lakehouse, "small") == champion() == "small/1"


def test_names_for_unity_catalog():
    assert unity_name("icd10", "main.coding") == unity_name("main.coding.icd10", None) == "main.coding.icd10"
    with pytest.raises(MedcodeError, match=r"CATALOG\.SCHEMA\.NAME"):
        unity_name("icd.10", "main.coding")
