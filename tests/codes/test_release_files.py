import pytest

from medcode_spark.codes import tabular
from medcode_spark.codes.ranges import place_of
from medcode_spark.errors import InputError
from medcode_spark.sources.release_files import read_release
from medcode_spark.storage import Location


def test_categories_sort_as_the_tabular_list_has_them():
    names = [node.findtext("name") for node in tabular.built_in().iterfind("chapter/section/diag")]
    names = [name for name in names if not name.startswith("U")]  # the last chapter, out of the alphabet's order
    assert sorted(names, key=lambda name: place_of("ICD10CM", name)) == names


def test_an_order_file_and_a_wrong_system(tmp_path):
    lines = [f"0000{number} {code:7} {number - 1} {'Short':60} Cholera" for number, code in ((1, "A00"), (2, "A000"))]
    (tmp_path / "order.txt").write_text("\r\n".join(lines))
    entries, _ = read_release(Location.of(tmp_path / "order.txt"), "ICD10CM")
    assert {code.code: entry[:2] for code, entry in entries.items()} == {
        "A00": ("Cholera", False),
        "A00.0": ("Cholera", True),
    }
    with pytest.raises(InputError, match=r"line 1: .* Check --system"):
        read_release(Location.of(tmp_path / "order.txt"), "ICD9CM")


@pytest.mark.parametrize(
    ("name", "system", "billable"),
    [
        ("icd10cm-order-Jan-2021.csv.gz", "ICD10CM", 72_621),
        ("icd10cm-codes-2024.txt.gz", "ICD10CM", 74_044),
        ("icd10c-tabular-April-1-2026.xml.gz", "ICD10CM", 74_719),
        ("CMS32_DESC_LONG_DX.txt", "ICD9CM", 14_567),
    ],
)
def test_real_releases(shared, name, system, billable):
    entries, _ = read_release(Location.of(shared / "data/icd" / name), system)
    assert sum(entry.billable for entry in entries.values()) == billable
