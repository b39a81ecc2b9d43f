import pytest

from medcode_spark.codes.systems import parse_code
from medcode_spark.sources.labels import is_code


def codes_among(system, values):
    return [value for value in values.split() if is_code(parse_code(system, value), value)]


@pytest.mark.parametrize(
    ("system", "values"),
    [
        ("ICD10CM", "Asthma Gout COPD HTN Unknown Pending COVID19 B12 T2DM H1N1 A1C D5W I10HTN TBD XXX"),
        ("ICD10PCS", "5880005 1097000 99213 Biopsy Unknown CABG EKG 0000000 XRAY"),
    ],
)
def test_text_with_the_shape_of_a_code_is_none(system, values):
    assert codes_among(system, values) == []


@pytest.mark.parametrize(
    ("system", "values"),
    [
        ("ICD10CM", "I10 e119 E11 R05 M54.5 I27.2 E11.A QA0.0101 w19.xxx T81.4XX E11.B1 U99.9"),
        ("ICD10PCS", "0BH17EZ 0016070 0016 3e03 bw03zzz XW033H4 0BH17Y9 XZ9033C"),
        ("ICD9CM", "0389 707.0 042.9 E849.7"),
        ("Local", "Asthma"),
    ],
)
def test_current_retired_and_future_codes_are_codes(system, values):
    assert codes_among(system, values) == values.split()
