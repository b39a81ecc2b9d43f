"""Cohorts, the worklist and both exports agree on which stays have a pulmonary embolism."""

import shutil

import pandas as pd
import pytest

import medcode_spark as medcode
from medcode_spark import commands
from tests.support.ward import COMBINED, ingest

CODED = {"10", "15", "16", "18", "19", "22"}
CODED_AT_A_LOW_SCORE = CODED | {"12", "23"}


@pytest.mark.parametrize(
    ("settings", "expected", "predicted"),
    [
        ({"source": "either"}, CODED | {"11"}, CODED - {"15", "16"}),
        pytest.param(
            {"source": "suggested", "min_score": 0.2},
            CODED_AT_A_LOW_SCORE,
            CODED_AT_A_LOW_SCORE - {"15", "16"},
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"source": "suggested-not-billed", "without_flags": "negated"},
            CODED - {"18", "19"},
            {"10", "22"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_cohorts(spark, ward, tmp_path, settings, expected, predicted):
    definition = {"name": "embolism", "include": {"codes": {"ICD10CM": "I26*"}}} | settings
    built = commands.build_cohort(spark, shutil.copytree(ward, tmp_path / "lake"), definition)
    members = {row.patient_id: row for row in built.members.collect()}
    assert set(members) == expected
    assert {patient for patient, row in members.items() if row.predicted} == predicted
    assert "I26.99 confirmed in review" in members["16"].reason
    assert built.summary.codes_the_model_lacks == {"include 1": []}


def test_the_worklist(spark, ward):
    rows = commands.worklist(spark, ward).collect()
    billed_in_icd9 = {"18"}
    assert {row.encounter_id for row in rows if "ICD10CM I26.99" in row.not_billed} == CODED - billed_in_icd9
    assert {row.encounter_id for row in rows if "ICD10CM I26.99" in row.little_support} == {"11", "17"}
    assert {row.encounter_id for row in rows}.isdisjoint({"2", "18"})


@pytest.mark.parametrize(("min_score", "expected"), [(None, CODED), (0.2, CODED_AT_A_LOW_SCORE)])
def test_exported_suggestions(spark, ward, tmp_path, min_score, expected):
    commands.export_suggestions(spark, ward, tmp_path / "a.parquet", min_score=min_score)
    rows = pd.read_parquet(tmp_path / "a.parquet")
    embolisms = rows[rows.code == "I26.99"].set_index("encounter_id")
    assert sorted(embolisms.index) == sorted(expected)
    assert set(embolisms.index[embolisms.assigned]) == CODED
    assert embolisms.decision[~embolisms.predicted].to_dict() == {"15": "accept", "16": "add"}
    first = rows[(rows.encounter_id == "1") & rows.assigned]
    assert list(zip(first.code, first["rank"], strict=True)) == [("I11.0", 1), ("I50.9", 2), ("30233N1", 1)]
    assert first.reason.iloc[0] == COMBINED


def test_exported_omop(spark, ward, tmp_path):
    commands.export_omop(spark, ward, tmp_path)
    rows = pd.read_csv(tmp_path / "NOTE_NLP.csv", dtype=str)
    embolisms = rows[rows.term_modifiers.str.contains("code=I26.99")].set_index("note_id")
    assert sorted(embolisms.index) == sorted(CODED)
    assert embolisms.term_modifiers["16"] == "predicted=false;system=ICD10CM;code=I26.99;decision=add"
    assert embolisms.lexical_variant[["15", "16"]].tolist() == ["embolism", "I26.99"]
    assert embolisms.index[embolisms.term_exists == "N"].tolist() == ["19"]


@pytest.mark.slow
def test_results_of_the_built_in_coder(spark, tmp_path):
    lake = tmp_path / "lake"
    notes = {"10": "Assessment: Pulmonary embolism.", "12": "Assessment: Pneumonia. No pulmonary embolism."}
    ingest(spark, lake, tmp_path / "export", notes)
    medcode.code(spark, lake, "builtin:icd10")
    definition = {"name": "embolism", "source": "either", "model": "builtin:icd10", "min_score": 0.01}
    members = medcode.cohort(spark, lake, definition | {"include": {"codes": {"ICD10CM": "I26*"}}})
    assert [row.patient_id for row in members.collect()] == ["10"]
    codes = medcode.chart(spark, lake, "12").codes.set_index("code")
    assert codes.index[codes.final].tolist() == codes.index[codes.principal].tolist() == ["J18.9"]
    assert (codes.left_out["I26.99"], codes.little_support["Z00.00"]) == (True, True)
    assert "guideline" in codes.reason["I26.99"]
