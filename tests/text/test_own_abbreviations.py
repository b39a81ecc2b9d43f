import pytest

from medcode_spark.errors import InputError
from medcode_spark.text.abbreviations import Abbreviations, read_user_list
from medcode_spark.text.sections import Section


def meanings(abbreviations, text):
    return [found.meaning for found in abbreviations.expand(text, 0, len(text), Section.NONE)]


def test_a_users_entries_add_replace_and_turn_off(tmp_path, monkeypatch):
    file = tmp_path / "own.csv"
    file.write_text("WAD,whiplash injury\nCHF,congenital hepatic fibrosis\nHTN,\n")
    monkeypatch.setenv("MEDCODE_ABBREVIATIONS", str(file))
    assert meanings(Abbreviations.load(), "WAD, CHF, HTN, AKI. A wad of gauze.") == [
        "whiplash injury",
        "congenital hepatic fibrosis",
        *meanings(Abbreviations(), "AKI"),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        b'MD,"M\xc3\xa9ni\xc3\xa8re disease, left"\n',
        b'\xef\xbb\xbfMD,"M\xc3\xa9ni\xc3\xa8re disease, left"\r\n\r\n',
        b'Term,Meaning\nMD,"M\xc3\xa9ni\xc3\xa8re\xc2\xa0disease, left"',
        b'MD, "M\xc3\xa9ni\xc3\xa8re disease, left",,\r,,,\r',
    ],
)
def test_files_as_spreadsheets_save_them(tmp_path, saved):
    (tmp_path / "own.csv").write_bytes(saved)
    assert read_user_list(tmp_path / "own.csv") == {"MD": "Ménière disease, left"}


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"MD;deafness\n", "Row 1 .* two columns"),
        (b"A,a\nMD,deafness, left\n", "Row 2 .* double quotes"),
        (b"meaning,abbreviation\ndeafness,MD\n", "abbreviations first"),
        (b"MD,one\nMD,two\n", "second meaning"),
        (b"MD,M\xe9ni\xe8re\n", "UTF-8"),
        ("MD,deafness".encode("utf-16"), "UTF-8"),
        (b'MD,"deafness\nWAD,whiplash\n', "quote"),
    ],
)
def test_an_unclear_file_is_refused(tmp_path, saved, message):
    (tmp_path / "own.csv").write_bytes(saved)
    with pytest.raises(InputError, match=message):
        read_user_list(tmp_path / "own.csv")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read the abbreviations in .*gone"):
        read_user_list(tmp_path / "gone")
