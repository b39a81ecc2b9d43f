"""Counts on the real MIMIC demos, against pandas on their raw files."""

import pandas as pd
import pytest

import medcode_spark as medcode
from medcode_spark import commands

pytestmark = pytest.mark.slow
FAILURE, DIABETES = {"ICD9CM": ["428*"], "ICD10CM": ["I50*"]}, {"ICD9CM": ["250*"], "ICD10CM": ["E08-E13"]}


def read(folder, name):
    (file,) = (file for file in folder.iterdir() if file.name.lower().startswith(f"{name}.csv"))
    return pd.read_csv(file, dtype=str)


@pytest.fixture(scope="module", params=[3, 4])
def demo(request, spark, shared, tmp_path_factory):
    """The lakehouse, and a row for each diagnosis with its stay's `day` and its patient's `age` and `gender`."""
    lake = tmp_path_factory.mktemp("mimic") / "lake"
    folder = shared / "data" / ("mimic-iii-demo" if request.param == 3 else "mimic-iv-demo/hosp")
    (medcode.ingest_mimic3 if request.param == 3 else commands.ingest_mimic4)(spark, lake, folder)
    rows = read(folder, "diagnoses_icd").merge(read(folder, "admissions"), on=["subject_id", "hadm_id"])
    rows = rows.merge(read(folder, "patients"), on="subject_id").assign(
        day=lambda x: pd.to_datetime(x.admittime.str[:10])
    )
    if request.param == 3:
        rows["key"] = "9:" + rows.icd9_code
        rows["age"] = rows.day.dt.year - rows.dob.str[:4].astype(int) - (rows.admittime.str[5:10] < rows.dob.str[5:10])
    else:
        rows["key"] = rows.icd_version + ":" + rows.icd_code
        rows["age"] = rows.anchor_age.astype(int) + rows.day.dt.year - rows.anchor_year.astype(int)
    failure, diabetes = (rows[rows.key.str.match(one)] for one in ("9:428|10:I50", "9:250|10:E(08|09|10|11|13)"))
    return lake, rows, failure, diabetes


def test_the_simplest_definition(spark, demo):
    lake, rows, failure, diabetes = demo
    definition = {"name": "simple", "include": [{"codes": FAILURE}], "exclude": [{"codes": DIABETES}]}
    built, expected = (
        commands.build_cohort(spark, lake, definition),
        failure[~failure.subject_id.isin(diabetes.subject_id)],
    )
    assert [(step.patients, step.encounters) for step in built.summary.attrition] == [
        (some.subject_id.nunique(), some.hadm_id.nunique()) for some in (rows, failure, expected)
    ]
    members = built.members.toPandas().set_index("patient_id")
    assert members.index_date.to_dict() == expected.groupby("subject_id").day.min().dt.date.to_dict() != {}
    assert members.reason.str.match(r"include 1: ICD\w+ (428|I50)\S* billed in encounter .*exclude 1: not found").all()


@pytest.mark.parametrize("level", ["patient", "encounter"])
def test_dates_windows_age_and_sex(spark, demo, level):
    lake, rows, _, diabetes = demo
    definition = {
        "name": "rules",
        "level": level,
        "period": {"from": "2110-01-01", "to": "2199-12-31"},
        "age": {"min": 50, "max": 85},
        "sex": "male",
        "include": [
            {"codes": {"ICD9CM": "401-405", "ICD10CM": "I10-I16"}},
            {"codes": {"ICD9CM": "390-459", "ICD10CM": "I*"}, "min_dates": 2, "window": {"before": 400, "after": 900}},
        ],
        "exclude": [{"codes": DIABETES, "window": {"before": 365, "after": -1}}],
    }
    built = commands.build_cohort(spark, lake, definition)
    index = rows[rows.key.str.match("9:40[1-5]|10:I1[0-6]") & rows.day.dt.year.between(2110, 2199)]
    index = index.sort_values(["day", "hadm_id"]).drop_duplicates("subject_id" if level == "patient" else "hadm_id")
    circulatory = rows[rows.key.str.match("9:(39|4[0-5])|10:I")]

    def dates(some, stay, first, last):
        own = some[some.subject_id == stay.subject_id].day
        return own[(own - stay.day).dt.days.between(first, last)].nunique()

    tests = [
        lambda stay: dates(circulatory, stay, -400, 900) >= 2,
        lambda stay: not dates(diabetes, stay, -365, -1),
        lambda stay: 50 <= stay.age <= 85,
        lambda stay: stay.gender == "M",
    ]
    counts = [index.subject_id.nunique()]
    for test in tests:
        index = index[index.apply(test, axis=1)]
        counts.append(index.subject_id.nunique())
    assert [step.patients for step in built.summary.attrition[2:]] == counts
    assert sorted(row.encounter_id for row in built.members.collect()) == sorted(index.hadm_id) != []
