import bz2
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import MISSING
from medcode_spark.sources.mimic3 import mimic3_source
from tests.support.mimic import note, write_awkward, write_export


def read(folder, **options):
    rows = (row for file in mimic3_source(folder, **options).files for row in file.rows())
    return [{key: value for key, value in row.items() if key != "line"} for row in rows if row["kind"] != "blank"]


def edit(folder, name, change):
    (folder / name).write_bytes(change((folder / name).read_bytes()))


@given(text=st.text(min_size=1).filter(lambda text: text.strip() not in MISSING))
def test_any_text_survives_unchanged(tmp_path_factory, text):
    folder = write_export(tmp_path_factory.mktemp("export"), [note(1, 7, 100, text), note(2, 7, 100, "next")])
    assert [row["text"] for row in read(folder)] == [text, "next"]


@pytest.mark.parametrize(
    "change",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b",", b";"),
        lambda data: data.replace(b",", b"\t"),
        lambda data: data.lower(),
        lambda data: b"Billing export, March\n\n" + data + b",,,,\n\n",
        lambda data: data.replace(b"4019", b"401.9").replace(b",100,", b",100.0,"),
        lambda data: data.rstrip(),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, change):
    clean = read(write_awkward(tmp_path))
    edit(tmp_path, "DIAGNOSES_ICD.csv", change)
    assert sorted(map(str, read(tmp_path))) == sorted(map(str, clean))


def test_gzip_and_any_letter_case(tmp_path):
    clean = read(write_awkward(tmp_path))
    (tmp_path / "NoteEvents.CSV.GZ").write_bytes(gzip.compress((tmp_path / "NOTEEVENTS.csv").read_bytes()))
    with pytest.raises(InputError, match="Keep only the current one"):
        read(tmp_path)
    (tmp_path / "NOTEEVENTS.csv").unlink()
    assert read(tmp_path) == clean


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-6], "line 4: the file ends inside a quoted field"),
        (lambda data: data[: data.rindex(b',"Report"')], "line 4: the row has 7 fields, not 11"),
        (lambda data: data.replace(b"Mr Zorblatt", b'Mr "Zorblatt"'), "line 2: .* must be doubled"),
        (lambda data: data.replace(b'"TEXT"', b'"BODY"'), "lacks the column TEXT"),
        (lambda data: data.replace(b'"CGID"', b'"TEXT"'), "two columns named TEXT"),
        (lambda data: data.replace(b"2150-03-04", b"03/04/2150"), "line 2: CHARTDATE is not written as YYYY-MM-DD"),
        (lambda data: data.replace(b"2150-03-04", b"2150-13-04"), "not a date on the calendar"),
        (lambda data: data.replace(b",100,", b",Mr Zorblatt,"), "line 2: HADM_ID is not an id"),
        (lambda data: data.replace(b",100,", b",1.00E+05,"), "a spreadsheet rounded it"),
        (lambda data: data.replace(b",100,", b',"1,100",'), "spaces or commas"),
        (lambda data: data.replace(b"\n1,", b"\n,"), "ROW_ID is empty"),
        (lambda data: data.decode().encode("cp1252"), "not UTF-8"),
        (lambda data: b"", "is empty"),
    ],
)
def test_a_bad_file_is_named_with_its_cause_and_no_text(tmp_path, change, cause):
    write_export(tmp_path, [note(1, 7, 100, "Mr Zorblatt,\nneumonía"), note(2, 7, 100, "Zorblatt again")])
    edit(tmp_path, "NOTEEVENTS.csv", change)
    with pytest.raises(InputError, match=f"NOTEEVENTS.csv.*{cause}") as error:
        read(tmp_path)
    assert "Zorblatt" not in str(error.value)


@pytest.mark.parametrize(("change", "cause"), [(lambda data: data[:-9], "truncated"), (lambda data: data[2:], "gzip")])
def test_a_damaged_gzip_file(tmp_path, change, cause):
    plain = write_awkward(tmp_path) / "NOTEEVENTS.csv"
    (tmp_path / "NOTEEVENTS.csv.gz").write_bytes(change(gzip.compress(plain.read_bytes())))
    plain.unlink()
    with pytest.raises(InputError, match=f"NOTEEVENTS.csv.gz.*{cause}"):
        read(tmp_path)


def test_an_optional_table_in_another_format_is_read_with_its_facts(tmp_path):
    admissions = b"subject_id,hadm_id,admittime,dischtime,insurance,discharge_location\n7,100,2150-01-01,,Private,SNF"
    (write_export(tmp_path) / "ADMISSIONS.csv.bz2").write_bytes(bz2.compress(admissions))
    (tmp_path / "SERVICES.csv").write_text("hadm_id,transfertime,curr_service\n100,2150-01-01,CMED")
    (stay,) = read(tmp_path)
    facts = [stay[fact] for fact in ("encounter_class", "service", "payer", "discharge_status")]
    assert facts == ["inpatient", "CMED", "Private", "SNF"]


def test_a_missing_file(tmp_path):
    (write_awkward(tmp_path) / "PROCEDURES_ICD.csv").unlink()
    with pytest.raises(InputError, match=r"has no PROCEDURES_ICD\.csv"):
        read(tmp_path)


@pytest.mark.parametrize("codes", [["389", "845", "7054", "4019"], ["42"]])
def test_codes_that_a_spreadsheet_turned_into_numbers_are_refused(tmp_path, codes):
    write_export(tmp_path, diagnoses=[(7, 100, 1, code) for code in codes])
    with pytest.raises(InputError, match="leading zeros"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("column", "tables"),
    [
        ("TEXT", {"notes": [note(row, 7, 100, "") for row in range(10)]}),
        ("ICD9_CODE", {"diagnoses": [(7, 100, rank, "") for rank in range(10)]}),
    ],
)
def test_a_blanked_column_is_refused_before_it_wipes_anything(tmp_path, column, tables):
    with pytest.raises(InputError, match=f"{column} is empty in every row"):
        read(write_export(tmp_path, **tables))


def test_many_stays_may_lose_their_codes_at_once(tmp_path):
    write_export(tmp_path, diagnoses=[(7, stay, "", "") for stay in range(10)])
    assert [row["kind"] for row in read(tmp_path)] == ["no_code"] * 10


def read_splits(folder, train):
    for split, ids in {"train": train, "dev": "", "test": ""}.items():
        (folder / f"{split}_full_hadm_ids.csv").write_text(ids, newline="")
    return [row["encounter_id"] for row in read(write_export(folder), splits=folder)]


@pytest.mark.parametrize("ids", ["100,\n200,\n", '"HADM_ID"\r\n"100"\r\n"200"', "100.0\n\n200.0\n", '100\n""\n200\n'])
def test_a_split_file_as_people_save_it(tmp_path, ids):
    assert read_splits(tmp_path, ids) == ["100", "200"]


@pytest.mark.parametrize("ids", ["sep=,\n100\n", '"100,001"\n', "0,100\n", "100;\n"])
def test_a_split_file_with_more_than_ids_is_refused(tmp_path, ids):
    with pytest.raises(InputError, match=r"train_full_hadm_ids\.csv, line 1"):
        read_splits(tmp_path, ids)
