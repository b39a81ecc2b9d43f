"""Each archive holds a made-up export, the lakehouse and model that a release stored from it, and their rows.

An archive is never written again: a later release must open it as it is.
"""

import json
import shutil
from pathlib import Path

import pytest

import medcode_spark as medcode
from medcode_spark.lakehouse.place import FORMAT_VERSION, Lakehouse
from medcode_spark.lakehouse.tables import Tables
from tests.support.lakehouse import commits, rows
from tests.support.models import save_random_mvc

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.tar.gz"))


@pytest.mark.parametrize("kind", ["crf", "bert", "linker", "linker-untrained", "ensemble", "svm", "leam"])
def test_each_kind_of_model_gives_the_suggestions_that_it_gave(kind, tmp_path):
    family = "baselines" if kind in ("svm", "leam") else "span-coders"
    shutil.unpack_archive(Path(__file__).with_name(f"{family}-1.tar.gz"), tmp_path)
    (model,) = (tmp_path / kind).iterdir()
    ((_, suggestions),) = medcode.suggest(model, [tmp_path / "note.txt"], min_score=0.05)
    expected = json.loads((tmp_path / f"{kind}.json").read_text())
    assert {found.code: found.score for found in suggestions} == pytest.approx(expected["scores"], abs=1e-4)
    spans = {found.code: list(map(list, found.evidence[0].spans)) for found in suggestions if found.evidence}
    assert spans == expected["spans"]


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    (model,) = (tmp_path / "lakehouse/models").iterdir()
    return tmp_path / "lakehouse", model, json.loads((tmp_path / "rows.json").read_text())


def test_the_model_gives_the_suggestions_that_it_gave(stored, tmp_path):
    _, model, tables = stored
    note = next(row for row in map(json.loads, tables["notes"]["rows"]) if row.get("encounter_id") == "200")
    expected = {
        row["code"]: row for row in map(json.loads, tables["suggestions"]["rows"]) if row["encounter_id"] == "200"
    }
    (tmp_path / "note.txt").write_text(note["text"])
    ((_, suggestions),) = medcode.suggest(model, [tmp_path / "note.txt"])
    assert len(suggestions) == 7
    assert {found.code: found.score for found in suggestions} == pytest.approx(
        {code: row["score"] for code, row in expected.items()}, abs=1e-5
    )


def test_the_tables_open_whole_and_nothing_is_loaded_or_coded_again(spark, stored, tmp_path):
    lakehouse, model, tables = stored
    for name, table in tables.items():
        found = rows(spark, lakehouse, f"SELECT to_json(struct({', '.join(table['columns'])})) FROM {name}")
        assert sorted(row for (row,) in found) == table["rows"]
    if "cohorts" in tables:
        assert medcode.cohort(spark, lakehouse, "frozen/1").count() == len(tables["cohort_members"]["rows"]) > 0
    before = commits(lakehouse)
    (lakehouse / "upkeep.json").unlink()  # or the weekly sweep would be due, and commit
    medcode.ingest_mimic3(spark, lakehouse, tmp_path / "export")
    assert medcode.code(spark, lakehouse, model).unchanged == len(tables["encounters"]["rows"])
    assert commits(lakehouse) == before


@pytest.mark.parametrize("stored", ARCHIVES[:-1], indirect=True, ids=lambda archive: archive.name)
def test_a_night_with_work_upgrades_the_tables_and_keeps_every_earlier_result(spark, stored, tmp_path):
    lakehouse, _, tables = stored
    audit = "SELECT run_id, to_json(suggestions) FROM results"
    before = rows(spark, lakehouse, audit)
    assert rows(spark, lakehouse, "SELECT DISTINCT size(flags) FROM suggestions") == [(0,)]
    assert medcode.code(spark, lakehouse, save_random_mvc(tmp_path / "other"), backfill=True).unchanged == 0
    assert json.loads((lakehouse / "lakehouse.json").read_text()) == {"format_version": FORMAT_VERSION}
    # As if killed between the table's change and the marker's.
    (lakehouse / "lakehouse.json").write_text('{"format_version": 1}')
    Tables(spark, Lakehouse.at(lakehouse)).upgrade()
    after = rows(spark, lakehouse, audit)
    assert set(before) < set(after)
    assert len(after) == len(before) + len(tables["encounters"]["rows"])
