import json
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import medcode_spark as medcode
from medcode_spark.errors import MedcodeError
from medcode_spark.registry.lookup import resolve_model
from tests.support.codiesp import write_corpus
from tests.support.lakehouse import rows
from tests.support.mimic import note, write_export
from tests.support.models import SMALL


def test_the_run_is_in_mlflow_and_its_model_loads_as_a_pyfunc(trained, tmp_path):
    lake, summary = trained
    uri = f"sqlite:///{lake}/mlflow/mlflow.db"
    client = mlflow.MlflowClient(uri, uri)
    run = client.get_run(summary.run_id)
    assert (run.info.status, run.data.params["filters"], run.data.params["table_version.notes"]) == (
        "FINISHED",
        "24",
        "1",
    )
    assert len(client.get_metric_history(summary.run_id, "loss")) == summary.epochs
    assert run.data.metrics["best_dev_micro_f1"] == summary.metrics["dev_micro_f1"] > 0.6
    (tmp_path / "text.txt").write_text(text := "Treated for atrial fibrillation.")
    pyfunc = mlflow.pyfunc.load_model(client.get_model_version_by_alias("small", "champion").source)
    served = json.loads(pyfunc.predict(pd.DataFrame({"text": [text]}))["suggestions"][0])
    ((_, local),) = medcode.suggest("small", [tmp_path / "text.txt"], lakehouse=lake)
    assert served == json.loads(json.dumps([found.as_dict() for found in local]))
    assert served[0]["description"] == "Atrial fibrillation"


def test_training_leaves_no_shard_checkpoint_or_pickle(trained):
    lake, _ = trained
    left = [file for name in ("scratch", "checkpoints") for file in (lake / name).rglob("*") if file.is_file()]
    assert left + list(lake.rglob("*.pkl")) == []


def test_evaluate_agrees_with_training(spark, trained):
    lake, summary = trained
    result = medcode.evaluate(spark, lake, "small", guidelines=False)
    assert (result.encounters, result.synthetic) == (summary.dev_encounters, True)
    assert result.metrics["micro_f1"] == pytest.approx(summary.metrics["dev_micro_f1"], abs=0.005)
    assert result.metrics["map"] == pytest.approx(summary.metrics["dev_map"], abs=0.005)
    assert "threshold" in result.caveat
    with pytest.raises(MedcodeError, match="No encounter in the split 'val'"):
        medcode.evaluate(spark, lake, "small", split="val")


def test_evaluate_scores_the_codes_that_coding_assigns(spark, clean):
    lake = clean[0]
    codes = "SELECT encounter_id, system, code FROM {} JOIN encounters USING (encounter_id) WHERE split = 'dev' {}"
    assigned = set(rows(spark, lake, codes.format("suggestions", "AND assigned")))
    billed = set(rows(spark, lake, codes.format("billed_codes", "")))
    expected = 2 * len(assigned & billed) / (len(assigned) + len(billed))
    assert medcode.evaluate(spark, lake, "small").metrics["micro_f1"] == pytest.approx(expected)


@pytest.mark.slow
def test_word_vectors_are_reused_until_the_text_changes_and_hold_no_rare_word(spark, trained, lakehouse, tmp_path):
    first = medcode.embed(spark, lakehouse, settings=SMALL)
    assert (first.reused, first.version) == (True, trained[1].embedding)
    patients = rows(spark, lakehouse, "SELECT DISTINCT split, patient_id FROM encounters ORDER BY 2")
    train, dev = ([patient for split, patient in patients if split == name][:3] for name in ("train", "dev"))
    texts = [*((patient, "Zorblatt") for patient in train[:2] * 3), *((patient, "Zorblatt devword") for patient in dev)]
    texts += [(patient, "commonword") for patient in train]
    notes = [note(index, patient, index, text) for index, (patient, text) in enumerate(texts, 1)]
    medcode.ingest_mimic3(spark, lakehouse, write_export(tmp_path / "export", notes))
    second = medcode.embed(spark, lakehouse, settings=SMALL)
    words = json.loads(Path(second.path, "vocabulary.json").read_text())
    assert not second.reused
    assert {"zorblatt", "devword", "commonword"} & set(words) == {"commonword"}


@pytest.mark.slow
def test_a_second_version_on_train_and_dev_uses_an_inner_holdout_and_is_not_the_champion(spark, trained, lakehouse):
    first = trained[1]
    settings = SMALL | {
        "splits": ["train", "dev"],
        "max_steps": 2,
        "attention": "softmax",
        "categories": "discharge summary",
    }
    second = medcode.train(spark, lakehouse, "mvc-lda", name="small", settings=settings)
    assert (second.version, second.champion, second.steps) == (2, False, 2)
    assert second.train_encounters + second.dev_encounters == first.train_encounters + first.dev_encounters
    assert second.dev_encounters != first.dev_encounters
    resolved = [
        resolve_model(model, lakehouse)[1].name for model in ("small", "small@champion", "small/2", second.path)
    ]
    assert resolved == [first.digest, first.digest, second.digest, second.digest]
    for missing in ("other", "small@next", "small/3", "a b"):
        with pytest.raises(MedcodeError, match="Known names: small"):
            resolve_model(missing, lakehouse)


@pytest.mark.slow
def test_stays_of_another_icd_revision_and_unbilled_stays_are_not_negatives(spark, trained, lakehouse, tmp_path):
    from medcode_spark.coders.recipes import load_recipe
    from medcode_spark.lakehouse.place import Lakehouse
    from medcode_spark.lakehouse.tables import Tables
    from medcode_spark.training.datasets.sharded import TrainingDataset
    from medcode_spark.training.protocol import TRAINING_TABLES

    medcode.ingest_codiesp(spark, lakehouse, write_corpus(tmp_path / "corpus"))
    with pytest.raises(MedcodeError, match=r"--set systems=\[ICD10CM,ICD10PCS\]"):
        medcode.train(spark, lakehouse, name="mixed")
    snapshot = Tables(spark, Lakehouse.at(lakehouse)).snapshot(TRAINING_TABLES)
    data = TrainingDataset.select(snapshot, load_recipe("mvc-lda", {"systems": ["ICD9Proc"]}))
    assert data.counts["train"] == trained[1].train_encounters
    assert {label.system for label in data.labels.labels} == {"ICD9Proc"}
