import json

import pandas as pd
import pytest
import yaml

import medcode_spark as medcode
from medcode_spark import commands
from medcode_spark.cli.main import main
from medcode_spark.errors import MedcodeError
from tests.support.lakehouse import rows
from tests.support.mimic import note, write_export
from tests.support.models import save_random_mvc

FAILURE = {"codes": {"ICD9CM": ["428*"]}}
SUGGESTED = {"name": "failure", "source": "suggested", "include": [FAILURE]}


def patients(spark, lake, table, condition="true"):
    query = f"""SELECT e.patient_id FROM {table} JOIN encounters e USING (encounter_id)
        WHERE code LIKE '428%' AND {condition}"""
    return {patient for (patient,) in rows(spark, lake, query)}


@pytest.mark.main_job
def test_a_cohort_of_suggestions_is_counted_validated_and_frozen(spark, coded, tmp_path, capsys):
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(SUGGESTED))
    main(["cohort", str(tmp_path / "a.yaml"), "--sample", "5", "--seed", "3", "--json", "--lakehouse", str(coded)])
    result, expected = json.loads(capsys.readouterr().out), patients(spark, coded, "suggestions", "assigned")
    assert (result["patients"], result["predicted"], result["model"]) == (len(expected), len(expected), "small/1")
    assert result["attrition"][0]["encounters"] == sum(result["coverage"]["include 1"].values()) == 500
    suggested, billed = (
        patients(spark, coded, table, f"split != 'train' AND {condition}")
        for table, condition in (("suggestions", "assigned"), ("billed_codes", "true"))
    )
    validity = result["validity"]["include 1"]
    assert validity["ppv"] == len(suggested & billed) / len(suggested)
    assert validity["sensitivity"] == len(suggested & billed) / len(billed)

    medcode.code(spark, coded, save_random_mvc(tmp_path / "other").uri, backfill=True)
    frozen = commands.build_cohort(spark, coded, "failure/1")
    assert {row.patient_id for row in frozen.members.collect()} == expected
    assert [row.reason for row in frozen.sample(9, seed=3).collect()[:5]] == [one["reason"] for one in result["sample"]]
    with pytest.raises(MedcodeError, match="below the floor"):
        medcode.cohort(spark, coded, SUGGESTED | {"min_score": 0.001})
    with pytest.raises(MedcodeError, match="would exclude nobody"):
        medcode.cohort(spark, coded, SUGGESTED | {"exclude": [FAILURE]})


@pytest.mark.slow
def test_the_ways_of_not_matching_are_kept_apart(spark, coded, tmp_path):
    def night(*notes, codes=()):
        medcode.ingest_mimic3(spark, coded, write_export(tmp_path / "export", notes, codes))

    failure, plain = "Known congestive heart failure.", "Treated for atrial fibrillation."
    night(note(1, 1, 1, failure), note(2, 2, 2, failure), note(3, 3, 3, failure), codes=[(1, 4, 1, "4019")])
    medcode.code(spark, coded, "small")
    night(note(5, 5, 5, failure), note(2, 2, 2, plain))
    medcode.code(spark, coded, save_random_mvc(tmp_path / "other").uri)
    night(note(3, 3, 3, plain), note(6, 6, 6, failure))
    definition = SUGGESTED | {"exclude": [{"charlson": "diabetes_without_complication"}]}
    built = commands.build_cohort(spark, coded, definition)
    counts = dict(built.summary.coverage["include 1"])
    assert counts.pop("matched") + counts.pop("scored_negative") == 501
    assert counts == {"no_notes": 1, "coded_by_another_model": 2, "not_coded_yet": 2}
    members = built.members.where("length(patient_id) = 1").select("patient_id", "unchecked_encounters")
    assert list(map(tuple, members.collect())) == [("1", 1)]
    assert commands.build_cohort(spark, coded, definition).summary == built.summary

    lacked = commands.build_cohort(spark, coded, SUGGESTED | {"include": [{"codes": {"ICD9CM": "001*"}}]}).summary
    assert (lacked.version, lacked.patients, lacked.coverage) == (2, 0, {"include 1": {"model_lacks_code": 506}})


@pytest.mark.slow
def test_each_source(spark, coded):
    def members(source, **settings):
        return (
            medcode.cohort(spark, coded, SUGGESTED | {"source": source} | settings).toPandas().set_index("patient_id")
        )

    suggested = patients(spark, coded, "suggestions", "score >= 0.05 AND (assigned OR size(flags) = 0)")
    billed = patients(spark, coded, "billed_codes")
    either = members("either", min_score=0.05)
    assert set(either.index) == suggested | billed
    missed = members("suggested-not-billed", min_score=0.05)
    assert set(missed.index) == set(either.index[either.predicted]) == suggested - billed != set()
    for stay, decide in zip(missed.encounter_id, ("accept", "reject"), strict=False):
        getattr(medcode.chart(spark, coded, stay), decide)("4280")
    pd.testing.assert_series_equal(members("reviewed").encounter_id, missed.encounter_id[:1])
