import pytest

from medcode_spark.records import Code
from medcode_spark.review.search import Titles

ICD9, ICD10 = ("ICD9CM", "ICD9Proc"), ("ICD10CM",)
TITLES = Titles({}, {})


def found(text, systems, titles=TITLES):
    return [one.code for one in titles.search(text, systems).codes]


@pytest.mark.parametrize(
    ("text", "systems", "first"),
    [
        ("96.71", ICD9, "96.71"),
        ("967.1", ICD9, "967.1"),
        ("40.19", ICD9, "40.19"),
        (" i509 ", ICD10, "I50.9"),
        ("pneumonia", ICD9, "486"),
        ("pneumonia", ICD10, "J18.9"),
        ("heart failure", ICD10, "I50.9"),
    ],
)
def test_the_exact_or_the_default_code_comes_first(text, systems, first):
    assert found(text, systems)[0] == first


def test_a_common_word_finds_the_usual_code_and_the_most_billed_comes_first():
    assert "250.00" in found("diabetes", ICD9)
    assert "E11.9" in found("diabetes", ICD10)
    assert found("diabetes", ICD9, Titles({}, {Code("ICD9CM", "250.60"): 3}))[0] == "250.60"


@pytest.mark.parametrize(("text", "systems"), [("250", ICD9), ("E11", ICD10)])
def test_a_heading_is_marked(text, systems):
    first, *others = TITLES.search(text, systems).codes
    assert (first.code, first.heading, any(one.heading for one in others)) == (text, True, False)


@pytest.mark.parametrize("text", ["", "  ", "(", "zzzz"])
def test_nothing_is_found(text):
    assert TITLES.search(text, ICD9).total == 0
