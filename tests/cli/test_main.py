import json
import os
import re
import sys

import pytest

from medcode_spark.cli.main import main
from medcode_spark.errors import describe
from tests.support.lakehouse import MEDCODE, run
from tests.support.models import save_random_mvc


def test_importing_the_package_loads_neither_torch_nor_spark():
    program = "import sys, medcode_spark as m; m.suggest; print({'torch', 'pyspark', 'mlflow'} & set(sys.modules))"
    assert run(sys.executable, "-c", program).stdout == "set()\n"


def test_finding_a_family_loads_nothing_that_only_training_or_its_coder_needs():
    heavy = {"torch", "transformers", "lightgbm", "sklearn", "mlflow", "pyspark"}
    find = "import sys, medcode_spark.coders.families as f; list(map(f.family_of, f.FAMILIES))"
    program = f"{find}; print({heavy} & set(sys.modules))"
    assert run(sys.executable, "-c", program).stdout == "set()\n"


def test_suggest_prints_a_line_a_file_and_needs_no_java(tmp_path):
    (tmp_path / "a.txt").write_bytes("\ufeff😀 fever".encode())
    (tmp_path / "b.txt").write_text("")
    command = [MEDCODE, "suggest", save_random_mvc(tmp_path), "a.txt", "b.txt", "--json", "--top", 3]
    output = run(*command, cwd=tmp_path, env=os.environ | {"PATH": "", "JAVA_HOME": "/none"}).stdout
    a, b = map(json.loads, output.splitlines())
    assert b == {"file": "b.txt", "suggestions": []}
    assert [list(found) for found in a["suggestions"]] == [
        ["system", "code", "description", "score", "assigned", "evidence", "flags", "rank", "reason"]
    ] * 3
    assert [{"note_id": "a", "spans": [[2, 7]]}] in [found["evidence"] for found in a["suggestions"]]
    assert all(found["assigned"] == (found["score"] >= 0.6 and not found["flags"]) for found in a["suggestions"])


def test_output_is_utf8_in_any_locale(tmp_path):
    (tmp_path / "a.txt").write_text("fever neumonía cough")
    command = [MEDCODE, "suggest", save_random_mvc(tmp_path, kernel_sizes=(12,)), tmp_path / "a.txt"]
    assert "neumonía" in run(*command, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_markup_and_escape_codes_in_a_note_stay_text(tmp_path, capsys):
    (tmp_path / "a.txt").write_text("fever [/b] \x1b[2J cough")
    main(["suggest", str(save_random_mvc(tmp_path, kernel_sizes=(12,))), str(tmp_path / "a.txt")])
    assert "fever [/b] [2J cough" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("code m", "Add --lakehouse"),
        ("code m --lakehouse nowhere", "There is no lakehouse"),
        ("train mvc --name m --lakehouse nowhere", "one of: .*mvc-rlda"),
        ("train mvc-rlda --name m --set epochs", "KEY=VALUE"),
        ("train mvc-rlda", "--name"),
        ("ingest mimic3 nowhere --lakehouse lake", "not a folder"),
        ("ingest codiesp . --language fr --lakehouse lake", "es and en"),
        ("ingest brat . --system S --lakehouse lake", "has no .txt files"),
        ("train crf --name m --workers 2 --lakehouse lake", "workers is not a setting of crf"),
        ("score devD.tsv run.tsv", "devD.tsv cannot be read"),
        ("suggest m missing.txt", "There is no file"),
        ("synth out --admissions 0", "--admissions"),
        ("synth out --codes 99999", "--codes"),
        ("bogus", "No such command"),
    ],
)
def test_a_mistake_gives_one_line_and_leaves_nothing_behind(arguments, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stopped:
        main(arguments.split())
    output, errors = capsys.readouterr()
    assert stopped.value.code != 0
    assert re.fullmatch(f"Error: .*{cause}.*\n", errors)
    assert (output, list(tmp_path.iterdir())) == ("", [])


def test_missing_java_is_named_with_the_line_that_installs_it(capsys, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", "/none")
    with pytest.raises(SystemExit):
        main(["setup"])
    assert "apt-get install openjdk-17" in capsys.readouterr().err


def test_another_librarys_message_is_never_shown():
    error = RuntimeError("[CAST_INVALID_INPUT] The value 'Mr Zorblatt' cannot be cast. SQLSTATE: 22018")
    assert describe(error) == "RuntimeError CAST_INVALID_INPUT"
    assert describe(ValueError("Mr Zorblatt")) == "ValueError"
