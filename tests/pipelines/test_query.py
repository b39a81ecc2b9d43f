import csv
import io
import json

import pytest

import medcode_spark as medcode
from medcode_spark.cli.main import main
from medcode_spark.errors import MedcodeError
from tests.support.lakehouse import commits, rows


def test_csv_keeps_text_whole_and_runs_no_formula(trained, capsys):
    query = r"""SELECT 'a,"b"\nc' AS text, 'd\re' AS text, '=1+1' AS formula, -1 AS n, NULL AS gap, array(1) AS list;"""
    main(["sql", query, "--lakehouse", str(trained[0])])
    assert list(csv.reader(io.StringIO(capsys.readouterr().out, newline=""))) == [
        ["text", "text", "formula", "n", "gap", "list"],
        ['a,"b"\nc', "d\re", "'=1+1", "-1", "", "[1]"],
    ]
    main(["sql", "SELECT '=1' AS formula, NULL AS gap FROM notes LIMIT 2", "--json", "--lakehouse", str(trained[0])])
    assert json.loads(capsys.readouterr().out) == [{"formula": "=1", "gap": None}] * 2


@pytest.mark.parametrize(
    ("view", "columns"),
    [
        ("notes", "note_id encounter_id patient_id category written_at text"),
        ("encounters", "encounter_id patient_id started_at ended_at split"),
        ("billed_codes", "encounter_id system code rank"),
        ("coded_encounters", "encounter_id patient_id status input_hash model_digest run_id"),
        ("suggestions", "encounter_id patient_id system code score assigned evidence"),
    ],
)
def test_views_have_their_public_columns(spark, trained, view, columns):
    assert set(columns.split()) <= {name for name, *_ in rows(spark, trained[0], f"DESCRIBE {view}")}
    assert (view,) in rows(spark, trained[0], "show tables")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("DELETE FROM notes", "Only queries that read"),
        ("WITH a AS (SELECT * FROM notes) INSERT INTO notes SELECT * FROM a", "Only queries that read"),
        ("SELECT * FROM note", "The tables are: notes"),
        ("SELECT txt FROM notes", "`txt`"),
    ],
)
def test_a_bad_or_writing_query_is_refused(spark, lakehouse, query, cause):
    before = commits(lakehouse)
    with pytest.raises(MedcodeError, match=cause):
        medcode.sql(spark, lakehouse, query)
    assert commits(lakehouse) == before


def test_a_failing_cast_quotes_no_note(trained, capfd):
    with pytest.raises(SystemExit):
        main(["sql", "SELECT CAST('Zorblatt' || text AS int) AS n FROM notes", "--lakehouse", str(trained[0])])
    errors = capfd.readouterr().err
    assert "CAST_INVALID_INPUT" in errors
    assert "Zorblatt" not in errors


def test_patients_keep_to_one_split(spark, trained):
    shares = dict(rows(spark, trained[0], "SELECT split, count(*) / 500 FROM encounters GROUP BY 1"))
    assert shares == pytest.approx({"train": 0.8, "dev": 0.1, "test": 0.1}, abs=0.05)
    assert rows(spark, trained[0], "SELECT 1 FROM encounters GROUP BY patient_id HAVING min(split) != max(split)") == []
