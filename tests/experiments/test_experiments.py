import json
import shutil
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import medcode_spark as medcode
from medcode_spark import commands
from medcode_spark.cli.main import main
from medcode_spark.coders.recipes import load_recipe
from medcode_spark.errors import MedcodeError
from medcode_spark.manifest import read_manifest
from medcode_spark.storage import Location
from tests.support.lakehouse import rows
from tests.support.mimic import note, write_export
from tests.support.models import SMALL
from tests.support.privacy import TEXT, holders

QUICK = SMALL | {"max_epochs": 2}


def client_of(lakehouse):
    return mlflow.MlflowClient(*[f"sqlite:///{lakehouse}/mlflow/mlflow.db"] * 2)


def test_an_svm_of_the_top_codes_beside_a_network_of_all(spark, lakehouse, capsys):
    svm = medcode.train(spark, lakehouse, "hierarchical-svm", name="svm", settings={"top_codes": 4})
    billed = pd.DataFrame(
        rows(
            spark, lakehouse, "SELECT split, encounter_id, code FROM billed_codes JOIN encounters USING (encounter_id)"
        )
    )
    top = billed[billed[0] == "train"][2].value_counts().index[:4].tolist()
    assert [code.code for code in read_manifest(Location.of(svm.path)).top_codes] == top
    main(["evaluate", "--no-guidelines", "svm", "small", "--top", "4", "--json", "--lakehouse", str(lakehouse)])
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert (
        first["encounters"] == second["encounters"] == billed[(billed[0] == "dev") & billed[2].isin(top)][1].nunique()
    )
    assert first["metrics"]["micro_f1"] == pytest.approx(svm.metrics["dev_micro_f1"], abs=0.005)
    for result in (first, second):
        low, high = result["intervals"]["micro_f1"]
        assert 0.6 < low < result["metrics"]["micro_f1"] < high < 1
    page = Path(first["report"]).read_text()
    assert [code for code in billed[2].unique() if f"<td>{code} <small>" in page] == [
        c for c in billed[2].unique() if c in top
    ]
    assert [file.read_text() for file in (lakehouse / "mlflow").rglob("report.html")].count(page) == 1


@pytest.mark.slow
def test_a_search_resumes_and_gives_a_recipe(spark, lakehouse):
    options = {"name": "search", "settings": SMALL | {"max_steps": 150}, "epochs": 2}
    first = commands.tune(spark, lakehouse, trials=1, **options)
    second = commands.tune(spark, lakehouse, trials=2, **options)
    assert (second.trials[:1], len(second.trials)) == (first.trials, 2)
    history = client_of(lakehouse).get_metric_history(first.trials[0].run_id, "dev_micro_f1")
    assert [point.step for point in history] == [1, 2]
    best = load_recipe(second.recipe)
    assert {key: getattr(best, key) for key in second.best} == second.best
    assert (best.dimensions, list(Path(second.recipe).parent.glob("*.safetensors"))) == (24, [])
    with pytest.raises(MedcodeError, match="has other settings"):
        commands.tune(spark, lakehouse, "mvc-lda", **options)


def test_a_report_never_replaces_another_kind_of_file(spark, trained, tmp_path):
    with pytest.raises(MedcodeError, match=r"ends in \.html"):
        medcode.evaluate(spark, trained[0], "small", report=tmp_path / "notes.csv")


@pytest.mark.slow
def test_a_new_code_is_learnt_from_its_title(spark, lakehouse, tmp_path):
    settings = {"new_codes": ["ICD9CM:0010"], "max_epochs": 15, "title_examples": 2}
    medcode.train(spark, lakehouse, "mvc-titles", name="new", settings=settings)
    texts = {"a": "Treated for cholera due to Vibrio cholerae.", "b": "Treated for atrial fibrillation."}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    results = medcode.suggest("new", [tmp_path / name for name in texts], lakehouse=lakehouse)
    assert ["001.0" in {one.code for one in found if one.assigned} for _, found in results] == [True, False]


@pytest.mark.slow
def test_an_ablation_trains_each_model_once(spark, lakehouse):
    first = commands.ablate(spark, lakehouse, name="a", settings=QUICK)
    assert (list(first.without), first.skipped) == (["regulariser", "multi-view", "length-term", "other-notes"], {})
    page = Path(first.whole.report).read_text()
    assert all(f"<tr><td>{part}</td>" in page for part in first.without)
    assert "a/1 minus a-no-regulariser/1" in page
    again = commands.ablate(
        spark, lakehouse, "mvc-lda", name="a-no-regulariser", settings=QUICK | {"categories": "Discharge summary"}
    )
    assert again.whole.model == "a-no-regulariser/2"
    assert again.skipped.keys() == {"regulariser", "other-notes"}
    assert commands.ablate(spark, lakehouse, name="a", settings=QUICK).whole == first.whole


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_papers_table_on_published_splits(spark, hospital, lakehouse, tmp_path):
    listed = pd.DataFrame(rows(spark, lakehouse, "SELECT split, encounter_id FROM encounters ORDER BY 2"))
    (splits := tmp_path / "splits").mkdir()
    for split, ids in listed.groupby(0)[1]:
        ids.to_csv(splits / f"{split}_full_hadm_ids.csv", header=False, index=False)
        ids[:30].to_csv(splits / f"{split}_50_hadm_ids.csv", header=False, index=False)
    shutil.rmtree(lakehouse)
    medcode.ingest_mimic3(spark, lakehouse, hospital, splits=splits)
    ((patient, stay),) = rows(
        spark, lakehouse, "SELECT patient_id, encounter_id FROM encounters WHERE split = 'train' LIMIT 1"
    )
    medcode.ingest_mimic3(spark, lakehouse, write_export(tmp_path / "planted", [note("a", patient, stay, TEXT)]))
    result = commands.reproduce(spark, lakehouse, settings={"max_epochs": 1, "dimensions": 16})
    sizes = {(row.set, row.name): row.ours for row in result.sets}
    assert [sizes["Dis-50", split]["encounters"] for split in ("train", "dev", "test")] == [30] * 3
    assert sizes["Full", "train"]["encounters"] == (listed[0] == "train").sum()
    assert sizes["Full", "train"]["tokens"] > sizes["Dis", "train"]["tokens"]
    assert (len(result.all_codes), len(result.top_codes)) == (7, 11)
    assert result.all_codes[-1].paper["micro_f1_at_half"] == 55.85
    assert "synthetic" in result.caveat
    assert result.caveat.replace("'", "&#39;") in Path(result.report).read_text()
    assert {Path(file).parent.name for file in holders(lakehouse)} == {"notes"}
