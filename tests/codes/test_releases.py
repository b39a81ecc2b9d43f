import csv
import gzip
import random
from datetime import date, timedelta

import pytest

from medcode_spark.codes import tabular
from medcode_spark.codes.citations import Citations
from medcode_spark.codes.ranges import Range, place_of
from medcode_spark.codes.releases import Calendar, store_release
from medcode_spark.codes.systems import parse_code
from medcode_spark.codes.tabular import Exclusion
from medcode_spark.codes.validity import age_range, ever_valid, sex_of
from medcode_spark.records import Code
from medcode_spark.storage import Location

SHIFTED = date(2150, 6, 1)


def cm(code):
    return Code("ICD10CM", code)


@pytest.fixture(scope="module")
def root():
    return tabular.built_in()


@pytest.mark.parametrize(
    ("code", "day", "billable"),
    [
        (cm("R05"), date(2019, 5, 1), True),
        (cm("R05"), date(2021, 9, 30), True),
        (cm("R05"), date(2021, 10, 1), False),
        (cm("R05"), None, False),
        (cm("R05"), SHIFTED, True),
        (cm("E11.A"), date(2025, 3, 1), False),
        (cm("E11.A"), None, True),
        (cm("E11.A"), date(1990, 1, 1), True),
        (cm("E11"), SHIFTED, False),
        (cm("U07.1"), date(2020, 3, 31), False),
        (cm("é"), None, False),
        (Code("ICD10PCS", "0FT44ZZ"), None, True),
        (Code("ICD10PCS", "0FT4"), SHIFTED, False),
        (Code("ICD9CM", "276.5"), date(2004, 1, 1), True),
        (Code("ICD9CM", "276.5"), date(2010, 1, 1), False),
        (Code("ICD9CM", "276.5"), SHIFTED, True),
        (Code("ICD9Proc", "96.04"), None, True),
        (Code("MeSH", "C14"), None, None),
    ],
)
def test_billable_goes_by_each_codes_dates(code, day, billable):
    assert Calendar().billable(code, day) is billable


def test_a_loaded_release_decides_for_its_own_year(tmp_path):
    notes = [Exclusion(Range.of("ICD10CM", "I10"), Range.of("ICD10CM", "E08", "E13"), "9")]
    store_release(folder := Location.of(tmp_path), "ICD10CM", date(2040, 10, 1), ["I10", "I1099"], notes)
    calendar, day = Calendar.of(folder, ["ICD10CM"]), date(2041, 1, 1)
    assert [calendar.billable(cm("I10.99"), on) for on in (day, None, SHIFTED, date(2024, 1, 1))] == [1, 1, 1, 0]
    assert [calendar.billable(cm("R05.9"), on) for on in (day, None, SHIFTED, date(2024, 1, 1))] == [0, 0, 1, 1]
    assert calendar.excludes1(cm("I10"), cm("E11.9"), day)
    assert not calendar.excludes1(cm("I10"), cm("E11.65"), day)
    assert not calendar.excludes1(cm("I10"), cm("E11.9"), date(2024, 1, 1))


@pytest.mark.parametrize(
    ("code", "year", "expected"),
    [
        ("R05.9", 2019, "R05"),
        ("R05", 2025, "R05.9"),
        ("G20", 2025, "G20.A1"),
        ("E11.A", 2025, "E11.9"),
        ("F32.A", 2019, "F32.9"),
        ("M54.5", 2025, "M54.50"),
        ("N18.3", 2025, "N18.30"),
        ("K21.0", 2025, "K21.00"),
        ("E66.811", 2024, "E66.8"),
        ("E66.8", 2025, "E66.89"),
        ("S02.10XB", 2025, "S02.109B"),
        ("T81.41XA", 2017, "T81.4XXA"),
        ("I42.0", 2027, "I42.00"),
        ("I10", 2025, "I10"),
        ("E11", 2025, None),
    ],
)
def test_the_code_that_stood_for_another(code, year, expected):
    assert Calendar().equivalent(cm(code), date(year, 3, 1)) == (expected and cm(expected))


def test_codes_of_any_year_and_their_headings_are_known():
    known = [*map(cm, ["E11", "R05", "S72.00", "I42.00"]), Code("ICD10PCS", "0FT"), Code("ICD9CM", "428")]
    assert all(map(ever_valid, known))
    assert not any(map(ever_valid, [cm("E11.99"), cm("B12"), cm(""), Code("ICD9Proc", "99.999"), Code("Own", "E11")]))


def test_age_and_sex():
    codes = [*map(cm, ["O80", "N40.0", "Z38.00", "Z00.129", "I10"]), Code("ICD10PCS", "0UT90ZZ"), Code("ICD9CM", "185")]
    assert list(map(age_range, codes)) == [(9, 64), (15, 124), (0, 0), (0, 17), None, None, None]
    assert list(map(sex_of, codes)) == ["F", "M", None, None, None, "F", "M"]


@pytest.mark.parametrize(("system", "name"), [("ICD10CM", "mce_i10dx"), ("ICD10PCS", "mce_i10sg")])
def test_dates_and_sex_agree_with_the_editors_tables(shared, system, name):
    with gzip.open(shared / f"data/icd/{name}.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    first_days = {row["code"]: row["start"] for row in reversed(rows)}
    for row in random.Random(0).sample(rows, 3000):
        code, (start, end) = parse_code(system, row["code"]), map(date.fromisoformat, (row["start"], row["end"]))
        assert all(Calendar().billable(code, day) for day in (start, end, SHIFTED))
        if first_days[row["code"]] == row["start"] > "20151001":
            assert not Calendar().billable(code, start - timedelta(days=1))
        if row["end"] == "20240930" and (sexes := {"male", "female"} & set(row["flags"].split("|"))):
            assert sex_of(code) == sexes.pop()[0].upper()


@pytest.mark.parametrize(
    ("first", "second", "excluded"),
    [
        ("E11.9", "E10.9", True),  # a note of the category
        ("I79.8", "E11.52", True),  # "E08-E13 with .51-.52"
        ("I79.8", "E11.59", False),
        ("R47.01", "I69.320", True),  # "I69. with final characters -20"
        ("R47.01", "I69.321", False),
        ("E11.9", "E11.65", False),
    ],
)
def test_excludes1(first, second, excluded):
    assert Calendar().excludes1(cm(first), cm(second), None) is excluded


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("angiopathy (E08-E13 with .51-.52)", "E11.51 E11.52"),
        ("pneumonia (A37 with fifth-character 1)", "A37.01"),
        ("open fracture (S02.- with 7th character B)", "S02.0XXB"),
        ("drug (T36-T50 with fifth or sixth character 5)", "T39.95XA T43.215A"),
        ("poisoning (T36-T65 with fifth or sixth character 1-4)", "T43.211A"),
        ("two lists (A37.00; E11.5- and S02.0-S02.1)", "A37.00 E11.51 E11.52 E11.59 S02.0XXA S02.0XXB"),
        ("whooping cough classified to A37.-", "A37.00 A37.01"),
        ("see categories E08-E10, E11, E13 with ketoacidosis", ""),
        ("lack of vitamin B12, or of G6PD", ""),
    ],
)
def test_the_codes_that_a_note_cites(note, expected):
    codes = "A37.00 A37.01 E11.51 E11.52 E11.59 S02.0XXA S02.0XXB T39.95XA T43.211A T43.215A".split()  # noqa: SIM905
    ranges = list(Citations(codes).ranges(note))
    assert [code for code in codes if any(one.holds(place_of("ICD10CM", code)) for one in ranges)] == expected.split()


def test_instructions_keep_their_lead_in_and_their_targets(root):
    found = [one for one in tabular.instructions(root) if one.holder.holds(place_of("ICD10CM", "E11.22"))]
    by_target = {target: one for one in found for target in one.targets}
    assert by_target[Range.of("ICD10CM", "N18.1", "N18.6")].kind == "use additional code"
    assert by_target[Range.of("ICD10CM", "Z79.4")].text == "code to identify control using: insulin (Z79.4)"
