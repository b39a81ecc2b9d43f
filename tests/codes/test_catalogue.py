import pytest

from medcode_spark.coders.linker.training.titles import title_terms
from medcode_spark.codes.catalogue import catalogue
from medcode_spark.codes.systems import category_of
from medcode_spark.records import Code


def test_icd10_has_categories_inclusion_terms_and_seventh_characters():
    entries = {code.code: entry for code, entry in catalogue("ICD10CM").items()}
    assert [entries[code].billable for code in ("S02", "S02.0", "S02.0XX", "S02.0XXA")] == [False, False, False, True]
    assert "Fracture of frontal bone" in entries["S02.0XXA"].synonyms
    assert entries["W19.XXX"].title == "Unspecified fall"
    assert catalogue("ICD10PCS")[Code("ICD10PCS", "0TT0")].title == "Resection of Right Kidney"
    assert catalogue("OWN") == {}


@pytest.mark.parametrize(
    ("system", "code", "category"),
    [("ICD10CM", "R50.9", "R50"), ("ICD10PCS", "0TT00ZZ", "0TT0"), ("ICD9CM", "E849.0", "E849"), ("OWN", "1.2", "1.2")],
)
def test_categories(system, code, category):
    assert category_of(Code(system, code)).code == category


@pytest.mark.parametrize(
    ("code", "stems"),
    [
        ("E11.9", "typ 2 diabet mellitu"),
        ("I10", "essential hypertension"),
        ("J18.9", "pneumoni"),
        ("M25.439", "effusion wrist"),
        ("Z66", "do not resuscitat"),
    ],
)
def test_a_titles_term_leaves_out_what_goes_unsaid(code, stems):
    terms, _ = title_terms([Code("ICD10CM", code)], catalogue("ICD10CM"))
    assert " ".join(terms[0].weights) == stems
