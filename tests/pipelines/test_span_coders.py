import json

import pytest

import medcode_spark as medcode
from medcode_spark import commands
from medcode_spark.cli.main import main
from medcode_spark.coders.recipes import load_recipe
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.manifest import read_files, read_manifest, save_model
from medcode_spark.records import Code
from medcode_spark.storage import Location
from medcode_spark.training.protocol import TRAINING_TABLES
from tests.support.clinic import SYSTEM, TITLES, make_case, tiny_encoder, write_brat
from tests.support.lakehouse import rows
from tests.support.models import save_random_mvc

QUICK = {"encoder": None, "folds": 3}


@pytest.fixture(scope="module")
def clinic(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    write_brat(folder / "brat/train", range(60))
    write_brat(folder / "brat/dev", range(100, 120))
    (folder / "titles.tsv").write_text("".join(f"{code}\t{title}\n" for code, title in TITLES.items()))
    commands.ingest_brat(spark, folder / "lake", folder / "brat", system=SYSTEM, titles=folder / "titles.tsv")
    return folder, medcode.train(spark, folder / "lake", "auto", name="auto", settings=QUICK | {"max_epochs": 1})


def test_auto_says_why_and_its_model_codes_with_evidence(spark, clinic):
    folder, summary = clinic
    assert (summary.kind, summary.train_encounters) == ("linker", 60)
    assert "240 annotated mentions" in summary.reason
    assert summary.reason.endswith("It has no use for max_epochs.")
    assert medcode.code(spark, folder / "lake", "auto").coded == 80
    found = rows(
        spark,
        folder / "lake",
        "SELECT code, description, evidence[0].spans, flags FROM suggestions "
        "WHERE assigned AND encounter_id = 'case100'",
    )
    assert sorted(found) == sorted(
        (code.code, TITLES[code.code], list(map(list, place.spans)), []) for code, place in make_case(100).mentions
    )


@pytest.mark.slow
def test_scoring_the_export_gives_what_evaluate_gives(spark, clinic, tmp_path, capsys):
    lake, gold = clinic[0] / "lake", tmp_path / "gold"
    evaluation = medcode.evaluate(spark, lake, "auto", guidelines=False)
    assert evaluation.metrics["span_f1"] > 0.9
    assert evaluation.caveat is None
    main(["export", "codiesp", "auto", str(tmp_path / "run"), "--lakehouse", str(lake)])
    gold.mkdir()
    mentions = [(code.code, *place) for number in range(100, 120) for code, place in make_case(number).mentions]
    (gold / "devD.tsv").write_text("".join(f"{case}\t{code}\n" for code, case, _ in mentions))
    lines = (f"{case}\tDIAGNOSTICO\t{code}\t-\t{spans[0][0]} {spans[-1][1]}\n" for code, case, spans in mentions)
    (gold / "devX.tsv").write_text("".join(lines))
    capsys.readouterr()
    main(["score", str(gold), str(tmp_path / "run"), "--json"])
    scores = json.loads(capsys.readouterr().out)
    assert scores["D"]["official"]["map"] == pytest.approx(evaluation.metrics["task_map"])
    assert scores["X"]["official"]["f1"] == pytest.approx(evaluation.metrics["span_f1"])
    with pytest.raises(medcode.MedcodeError, match="the gold files have that name"):
        commands.export_codiesp(spark, lake, "auto", gold)


@pytest.mark.parametrize(
    "recipe", ["lm-bert", pytest.param("crf", marks=pytest.mark.slow), pytest.param("ensemble", marks=pytest.mark.slow)]
)
def test_a_recipe_trains_on_train_and_dev_and_registers(spark, clinic, recipe, tmp_path):
    import mlflow

    settings = {
        "lm-bert": {"encoder": tiny_encoder(), "lm_epochs": 2, "max_epochs": 1},
        "ensemble": {"members": [{"extends": "linker", "encoder": None}, "crf"], "folds": 2},
    }.get(recipe, {})
    lake = clinic[0] / "lake"
    summary = medcode.train(spark, lake, recipe, name=recipe, settings=settings | {"splits": ["train", "dev"]})
    assert summary.train_encounters == 80
    client = mlflow.MlflowClient(*[f"sqlite:///{lake}/mlflow/mlflow.db"] * 2)
    logged = client.get_metric_history(summary.run_id, "perplexity")
    assert [(point.step, point.value) for point in logged] == list(enumerate(summary.curves.get("perplexity", ())))
    (tmp_path / "note.txt").write_text("She has fever.")
    ((_, found),) = medcode.suggest(recipe, [tmp_path / "note.txt"], lakehouse=lake, min_score=0)
    assert "F1" in [one.code for one in found]


@pytest.mark.slow
def test_a_parents_flag_and_a_new_codes_title_reach_the_view(spark, lakehouse, tmp_path):
    original = save_random_mvc(tmp_path)
    manifest, codes = read_manifest(original), ["428", *(f"428.{digit}" for digit in range(6))]
    changes = {"labels": tuple(Code("ICD9CM", code) for code in codes), "threshold": 0.999}
    changed = manifest.model_copy(update=changes | {"parents": True, "open_code_set": True})
    medcode.code(spark, lakehouse, save_model(Location.of(tmp_path), changed, read_files(original, manifest)))
    flagged = "SELECT DISTINCT code, description, flags, assigned FROM suggestions WHERE get(flags, 0) = 'parent'"
    assert rows(spark, lakehouse, flagged) == [("428", "Title 0", ["parent", "not_billable"], False)]
    assert rows(spark, lakehouse, "SELECT title FROM code_titles WHERE code = '428.0'") != [("Title 1",)]


@pytest.mark.slow
def test_too_much_text_is_refused_by_the_linker_and_sends_auto_to_mvc(spark, clinic):
    lake = clinic[0] / "lake"
    with pytest.raises(medcode.MedcodeError, match="holds at most 100 in memory"):
        medcode.train(spark, lake, "linker", name="small", settings={"max_chars": 100})
    snapshot = Tables(spark, Lakehouse.at(lake)).snapshot(TRAINING_TABLES)
    recipe, reason = load_recipe("auto", {"max_chars": 100}).for_data(snapshot)
    assert recipe.kind == "mvc"
    assert "more text than the linker's limit" in reason


@pytest.mark.slow
def test_a_refresh_follows_the_annotations_and_leaves_another_system_alone(spark, tmp_path):
    write_brat(tmp_path / "flat", range(2))
    for system in ("ONE", "TWO"):
        commands.ingest_brat(spark, tmp_path / "lake", tmp_path / "flat", system=system)
    (tmp_path / "flat/case000.ann").write_text("")
    commands.ingest_brat(spark, tmp_path / "lake", tmp_path / "flat", system="TWO")
    for table in ("mentions", "billed_codes"):
        query = f"SELECT system, count(*) FROM {table} GROUP BY 1 ORDER BY 1"
        assert rows(spark, tmp_path / "lake", query) == [("ONE", 8), ("TWO", 4)]


@pytest.mark.slow
def test_with_notes_alone_auto_codes_from_the_public_titles(spark, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.txt").write_text(
        "Type 2 diabetes mellitus and acute appendicitis. Retinal hemorrhage. No fever."
    )
    lake = tmp_path / "lake"
    commands.ingest_brat(spark, lake, tmp_path / "notes", system="ICD10CM")
    assert "titles" in medcode.train(spark, lake, "auto", name="titles").reason
    medcode.code(spark, lake, "titles")
    found = dict(rows(spark, lake, "SELECT code, description FROM suggestions WHERE assigned"))
    assert found["E11.9"] == "Type 2 diabetes mellitus without complications"
    assert "R50.9" not in found
