import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from medcode_spark.codes.charlson import CHARLSON
from medcode_spark.codes.titles import cms_titles
from medcode_spark.cohorts.code_sets import CodeBook, code_sets
from medcode_spark.cohorts.definition import Definition
from medcode_spark.cohorts.validity import share
from medcode_spark.errors import InputError
from medcode_spark.records import Code
from medcode_spark.settings import read_definition
from medcode_spark.storage import Location

BOOK = CodeBook([Code("ICD9CM", "600.9"), Code("LOCAL", "A-1"), Code("LOCAL", "A-2")])


def chosen(entry, folder=".", **settings):
    definition, _ = read_definition(Definition, {"name": "a", "include": entry, **settings}, "cohort")
    return {code.code for code in code_sets(definition, Location.of(folder), BOOK)[0].codes}


@pytest.mark.parametrize(
    ("system", "patterns", "inside", "outside"),
    [
        ("ICD9CM", ["4280"], "428.0", "428.1"),
        ("ICD9CM", ["428*"], "428.0 428.43", "427.9 429.0"),
        ("icd-9-cm", ["250.0*", "v45.*"], "250.00 250.03 V45.81", "250.10"),
        ("ICD9CM", ["250.4 \u2013 2507"], "250.40 250.73", "250.33 250.80"),
        ("ICD9CM", ["600.9"], "600.9", "600.90"),
        ("ICD9Proc", ["42*"], "42.81", "428.1"),
        ("ICD10CM", ["E08-E13"], "E08.00 E13.9", "E07.9 E15"),
        ("ICD10CM", ["C43-C44"], "C4A.0 C44.99", "C45.0"),
        ("ICD10CM", ["I50", "i509"], "I50 I50.9", "I50.1"),
        ("ICD10PCS", ["0DTJ*"], "0DTJ4ZZ", "0DTH4ZZ"),
        ("LOCAL", ["a-1"], "A-1", "A-2"),
    ],
)
def test_patterns(system, patterns, inside, outside):
    codes = chosen({"codes": {system: patterns}})
    assert codes & {*inside.split(), *outside.split()} == set(inside.split())


@pytest.mark.parametrize("pattern", ["428.7", "I50*", "42.8*", "38-42", "429-428", "*", "", "4*8", "428%", "1-2-3"])
def test_a_pattern_that_matches_nothing_is_an_error(pattern):
    with pytest.raises(InputError, match=r"include 1: ICD9CM .* matches no known code"):
        chosen({"codes": {"ICD9CM": ["4280", pattern]}})


@given(st.sampled_from(sorted(cms_titles("ICD9CM"))), st.integers(1, 5))
def test_a_prefix_selects_the_codes_that_start_with_it(code, length):
    found = {one.code.replace(".", "") for one in BOOK.matching("ICD9CM", f"{code[:length]}*")}
    assert found & cms_titles("ICD9CM").keys() == {one for one in cms_titles("ICD9CM") if one.startswith(code[:length])}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"include": {"codes": {"ICD9CM": ["428"]}}}, r"is a category, which is never billed. Write 428\*"),
        ({"include": {"codes": {"ICD9CM": [250.00]}}}, "valid string"),
        ({"include": {"charlson": "heart"}, "sorce": "x"}, "myocardial_infarction.*sorce is not a known key"),
        ({"include": {"phecodes": "428"}}, "needs a `phecode_map`"),
        ({"min_score": 0.9}, "need a `source` of suggested codes"),
        ({"period": {"from": "2020"}}, "period.from"),
        ({"period": {"from": "2021-01-01", "to": "2020-01-01"}}, "comes after"),
        ({"name": "a'; DROP"}, "name"),
    ],
)
def test_mistakes(settings, message):
    settings = {"include": {"charlson": "aids"}} | settings
    with pytest.raises(InputError, match=message):
        chosen(settings.pop("include"), **settings)


def test_a_csv_list_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "a.csv").write_text("\ufeffMy codes\r\nSystem;Code;Note\r\n\r\nICD9CM;038.9;x\r\nicd10cm; a419 ;y\r\n")
    assert chosen({"file": "a.csv"}, tmp_path) == {"038.9", "A41.9"}
    (tmp_path / "b.csv").write_text("code\n389\n")
    with pytest.raises(InputError, match="no SYSTEM column"):
        chosen({"file": "b.csv"}, tmp_path)
    with pytest.raises(InputError, match="389 is a category"):
        chosen({"file": "b.csv", "system": "ICD9CM"}, tmp_path)


@pytest.mark.parametrize(
    "header", ["vocabulary_id,ICD,phecode", "vocabulary_id,code,phecode", "Flag,ICD,Phecode", "other,ICD9,PheCode"]
)
def test_a_phecode_takes_in_those_below_it(tmp_path, header):
    system = "9" if header.startswith("Flag") else "ICD9CM"
    rows = ["008.45,008.52", "008.8,8", "428.0,80", "008.43,008.5", "008.61,008.6"]
    (tmp_path / "map.csv").write_text("\n".join([header, *(f"{system},{row}" for row in rows)]))
    assert chosen({"phecodes": "8.5"}, tmp_path, phecode_map="map.csv") == {"008.45", "008.43"}
    assert len(chosen({"phecodes": "008"}, tmp_path, phecode_map="map.csv")) == 4
    with pytest.raises(InputError, match="PheCode 9 matches no known code"):
        chosen({"phecodes": "9"}, tmp_path, phecode_map="map.csv")


def test_charlsons_conditions():
    assert len(CHARLSON) == 17
    codes = chosen({"charlson": ["malignancy", "congestive_heart_failure"]})
    assert codes >= {"402.01", "425.9", "I42.6", "C43.9", "195.8", "238.6"}
    assert codes.isdisjoint({"402.00", "I42.1", "173.00", "C44.90", "C78.00", "C7B.00"})


@given(st.integers(1, 500).flatmap(lambda whole: st.tuples(st.integers(0, whole), st.just(whole))))
def test_intervals_are_wilsons(counts):
    assert share(*counts, counts[1])[1] == pytest.approx(binomtest(*counts).proportion_ci(method="wilson"), abs=1e-6)
