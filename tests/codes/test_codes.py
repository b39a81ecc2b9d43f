import pytest

from medcode_spark.codes.systems import parse_code
from medcode_spark.codes.titles import cms_titles, title_of
from medcode_spark.records import Code


@pytest.mark.parametrize(
    ("system", "written", "expected"),
    [
        ("ICD9CM", "0389", "038.9"),
        ("ICD9CM", "e8497", "E849.7"),
        ("ICD9CM", " V58.61 ", "V58.61"),
        ("ICD9CM", "486", "486"),
        ("ICD9Proc", "4019", "40.19"),
        ("ICD9Proc", "117", "11.7"),
        ("ICD10CM", "w19.xxx", "W19.XXX"),
        ("ICD10CM", "r509", "R50.9"),
        ("ICD10PCS", "3e03", "3E03"),
        ("SNOMED", "386661006", "386661006"),
    ],
)
def test_spelling(system, written, expected):
    assert parse_code(system, written) == Code(system, expected)


@pytest.mark.parametrize(("system", "written"), [("ICD9CM", "38.9"), ("ICD9CM", "I10"), ("ICD10PCS", "3.00E+03")])
def test_a_code_of_another_form_is_not_guessed(system, written):
    assert parse_code(system, written) is None


@pytest.mark.parametrize("system", ["ICD9CM", "ICD9Proc", "ICD10CM", "ICD10PCS"])
def test_every_published_code_parses(system):
    assert all(parse_code(system, code).code.replace(".", "") == code for code in cms_titles(system))


def test_titles():
    assert title_of(Code("ICD9CM", "401.9")) == "Unspecified essential hypertension"
    assert title_of(Code("ICD9CM", "386.00")).startswith("Ménière")
    assert title_of(Code("ICD10CM", "W19.XXX")) == "Unspecified fall"
    assert title_of(Code("SNOMED", "1")) is None
