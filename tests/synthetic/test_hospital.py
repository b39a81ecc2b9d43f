import gzip

import pandas as pd
import pytest

from medcode_spark.codes.titles import cms_titles
from medcode_spark.errors import MedcodeError
from medcode_spark.synthetic.hospital import write_hospital
from tests.support.mimic import write_awkward


def test_a_seed_fixes_every_byte(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        write_hospital(tmp_path / name, admissions=20, seed=seed)
    a, b, c = ({file.name: file.read_bytes() for file in (tmp_path / name).iterdir()} for name in "abc")
    assert a == b != c


def test_it_looks_like_a_hospital(tmp_path):
    counts = write_hospital(tmp_path, admissions=400, codes=300, words=500, vocabulary=5000)
    tables = {name.split(".")[0]: pd.read_csv(tmp_path / name, dtype=str) for name in counts}
    notes, diagnoses = tables["NOTEEVENTS"], tables["DIAGNOSES_ICD"]
    assert [len(table) for table in tables.values()] == list(counts.values())
    assert len(tables["D_ICD_DIAGNOSES"]) + len(tables["D_ICD_PROCEDURES"]) == 300
    assert notes["TEXT"].str.split().str.len().sum() / 400 == pytest.approx(500, rel=0.08)
    assert notes.groupby("HADM_ID").size().min() >= 2
    assert {"Discharge summary", "Physician "} < set(notes["CATEGORY"])
    assert notes["TEXT"].str.contains("No evidence of").any()
    assert set(diagnoses["ICD9_CODE"]) <= cms_titles("ICD9CM").keys()
    uses = diagnoses["ICD9_CODE"].value_counts()
    assert uses.iloc[0] > 15 * uses.median()
    assert len(tables["PATIENTS"]) < 400


def test_headers_are_those_that_mimic_ships(tmp_path, shared):
    write_hospital(tmp_path, admissions=1)
    real = list((shared / "data/mimic-iii-demo/quoted-uppercase").glob("*.gz"))
    assert len(real) == 6
    for file in real:
        with gzip.open(file) as theirs, gzip.open(tmp_path / file.name) as ours:
            assert ours.readline().strip() == theirs.readline().strip()


def test_it_never_overwrites_a_real_export(tmp_path):
    with pytest.raises(MedcodeError, match="not synthetic"):
        write_hospital(write_awkward(tmp_path), admissions=1)
