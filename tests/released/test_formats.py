"""Each archive holds a made-up export, the lakehouse and model that a release stored from it, and their rows.

An archive is never written again: a later release must open it as it is.
"""

import json
import shutil
from pathlib import Path

import pytest

import medcode_spark as medcode
from medcode_spark.errors import InputError
from medcode_spark.lakehouse.place import FORMAT_VERSION, Lakehouse
from medcode_spark.lakehouse.tables import Tables
from tests.support.lakehouse import commits, rows
from tests.support.models import save_random_mvc
from tests.support.refreshes import Lake, Note, write_source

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


def assert_whole(spark, lakehouse, tables):
    for name, table in tables.items():
        found = rows(spark, lakehouse, f"SELECT to_json(struct({', '.join(table['columns'])})) FROM {name}")
        assert sorted(row for (row,) in found) == table["rows"]
    assert json.loads((lakehouse / "lakehouse.json").read_text()) == {"format_version": FORMAT_VERSION}


def test_the_tables_migrate_whole_and_nothing_is_loaded_or_coded_again(spark, stored, tmp_path):
    lakehouse, model, tables = stored
    assert_whole(spark, lakehouse, tables)
    if "cohorts" in tables:
        assert medcode.cohort(spark, lakehouse, "frozen/1").count() == len(tables["cohort_members"]["rows"]) > 0
    (lakehouse / "upkeep.json").unlink()  # or the weekly sweep would be due
    changes = medcode.ingest_mimic3(spark, lakehouse, tmp_path / "export").tables.values()
    assert [counts for counts in changes if counts["unchanged"] < sum(counts.values())] == []
    before = commits(lakehouse)
    assert medcode.code(spark, lakehouse, model).unchanged == len(tables["encounters"]["rows"])
    assert commits(lakehouse) == before


@pytest.mark.parametrize("stored", ARCHIVES[:1], indirect=True, ids=lambda archive: archive.name)
def test_an_interrupted_migration_is_finished_and_new_results_join_the_old(spark, stored, tmp_path, monkeypatch):
    lakehouse, _, tables = stored
    commit, before = Tables.commit_sql, commits(lakehouse)

    def commit_and_stop(self, statement):
        commit(self, statement)
        raise KeyboardInterrupt

    monkeypatch.setattr(Tables, "commit_sql", commit_and_stop)
    with pytest.raises(KeyboardInterrupt):
        Tables(spark, Lakehouse.at(lakehouse))
    monkeypatch.undo()
    assert (len(commits(lakehouse)), Lakehouse.at(lakehouse).format_version()) == (len(before) + 1, 1)
    assert_whole(spark, lakehouse, tables)
    audit = "SELECT run_id, to_json(suggestions) FROM results"
    earlier = rows(spark, lakehouse, audit)
    assert rows(spark, lakehouse, "SELECT DISTINCT size(flags), rank FROM suggestions") == [(0, None)]
    assert medcode.code(spark, lakehouse, save_random_mvc(tmp_path / "other"), backfill=True).unchanged == 0
    after = rows(spark, lakehouse, audit)
    assert set(earlier) < set(after)
    assert len(after) == len(earlier) + len(tables["encounters"]["rows"])


@pytest.mark.slow
def test_rows_that_name_no_source_are_claimed_but_never_swept_away(spark, tmp_path):
    """Any of them may have come from a second source, which format 3 did not record."""
    shutil.unpack_archive(Path(__file__).with_name("format-3.tar.gz"), tmp_path)
    (tmp_path / "lakehouse").rename(tmp_path / "lake")
    lake = Lake(spark, tmp_path)

    def ingest(source, notes, codes):
        mapping = write_source(tmp_path / "night", source, notes=notes, billed_codes=codes, complete=True)
        mapping["billed_codes"]["system"] = "ICD9CM"
        medcode.ingest_table(spark, lake.path, mapping)

    ingest("radiology", [Note("film", "100", "7", "A film.")], [("100", "V58.69")])
    with pytest.raises(InputError, match="another patient and another text"):
        ingest("clinic", [Note("1", "900", "stranger", "Someone else.")], [])
    ingest("mimic3", [Note("6", "200", "8", "Amended.")], [("200", "428.0")])
    assert lake.rows("SELECT note_id, source FROM notes WHERE source IS NOT NULL") == [
        ("6", "mimic3"),
        ("film", "radiology"),
    ]
    assert len(lake.texts()) == 7
    diagnoses = "SELECT encounter_id, count(*), count(source) FROM billed_codes WHERE system = 'ICD9CM' GROUP BY 1"
    assert lake.rows(diagnoses) == [("100", 5, 1), ("200", 1, 1)]
