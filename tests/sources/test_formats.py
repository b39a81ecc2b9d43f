import bz2
import csv
import gzip
import lzma
from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.cohorts.code_files import read_patterns
from medcode_spark.errors import InputError
from medcode_spark.sources.formats.text_files import read_lines
from medcode_spark.sources.table import find_table, table_source
from medcode_spark.storage import Location
from tests.support.own_tables import read, rows_of, write_workbook

HEADER = ["ID", "CSN", "MRN", "BODY"]
KEYS = {"note_id": "ID", "encounter_id": "CSN", "patient_id": "MRN", "text": "BODY"}


def notes(path, **keys):
    return read({"notes": {"path": str(path), **KEYS, **keys}}, "note_id", "patient_id", "text")


def one_note(number):
    return f"ID,CSN,MRN,BODY\n{number},1,7,Gout.\n".encode()


def test_every_file_in_and_below_a_folder_is_read(tmp_path):
    (tmp_path / "march").mkdir()
    forms = {
        "a.csv": bytes,
        "b.CSV.bz2": bz2.compress,
        "c.dat": bytes,
        "march/d.csv.xz": lzma.compress,
        "_e.csv": bytes,
    }
    for number, (name, pack) in enumerate(forms.items()):
        (tmp_path / name).write_bytes(pack(one_note(number)))
    write_workbook(tmp_path / "f.xlsx", Sheet=[HEADER, [5, 1, 7, "Gout."]])
    pd.DataFrame([[6, 1, 7, "Gout."]], columns=HEADER).to_parquet(tmp_path / "g.parquet")
    for name in ("_SUCCESS", ".a.csv.crc", "~$f.xlsx", "Thumbs.db"):
        (tmp_path / name).write_bytes(b"\xff")
    assert sorted(notes(tmp_path)) == [(str(number), "7", "Gout.") for number in range(7)]


@pytest.mark.parametrize("name", ["b.zip", "b.csv.zst", "b.xls", "b.bz2", "b", "b.csv.part", "old/_delta_log/0.json"])
def test_a_file_in_a_folder_that_cannot_be_read_is_refused(tmp_path, name):
    (tmp_path / "a.csv").write_bytes(one_note(1))
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(one_note(2))
    with pytest.raises(InputError, match=f"/{name.partition('/')[0]} is (not named as|a Delta table)"):
        notes(tmp_path)


def test_a_second_part_of_a_standard_table_is_not_passed_over(tmp_path):
    for name in ("NOTE.csv", "NOTE_NLP.csv", "NOTE_2.csv"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"both .*NOTE\.csv and .*NOTE_2\.csv"):
        find_table([Location.of(tmp_path)], "note")


@given(st.text("a\r\n", max_size=8), st.integers(0, 8))
def test_lines_are_whole_wherever_a_block_ends(tmp_path_factory, text, before_end):
    text = "a" * (2**16 - before_end) + text
    (file := tmp_path_factory.mktemp("lines") / "a.txt").write_text(text, newline="")
    assert list(read_lines(Location.of(file))) == text.splitlines(keepends=True)


@pytest.mark.parametrize("pack", [gzip, bz2, lzma])
def test_a_compressed_file_that_breaks_off(tmp_path, pack):
    file = tmp_path / f"a.csv.{ {gzip: 'gz', bz2: 'bz2', lzma: 'xz'}[pack] }"
    file.write_bytes(pack.compress(one_note(1))[:-9])
    with pytest.raises(InputError, match="truncated"):
        notes(file)


@given(
    texts=st.lists(st.sampled_from(['"Tight, she says', "Height 5'10\"", "Gout.", '"Ow" he said', "a"]), max_size=5),
    delimiter=st.sampled_from("\t|;"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    order=st.permutations(range(4)),
)
def test_quotes_never_swallow_another_row(tmp_path_factory, texts, delimiter, ending, order):
    rows = [HEADER, *([f"1{at}", f"50{at}", f"Z{at}", text] for at, text in enumerate(texts))]
    file = tmp_path_factory.mktemp("quotes") / "notes.txt"
    file.write_text("".join(delimiter.join(row[at] for at in order) + ending for row in rows), newline="")
    right = [(row[0], row[2], row[3]) for row in rows[1:]]
    assert notes(file, quoting="none") == right
    try:
        found = notes(file)
    except InputError as refusal:
        found = right if "`quoting: none`" in str(refusal) else refusal
    assert found == right


@given(text=st.text('ab ,"\n', min_size=1), order=st.permutations(range(4)))
def test_a_quoted_note_of_several_lines_is_read_in_any_column(tmp_path_factory, text, order):
    file = tmp_path_factory.mktemp("quoted") / "notes.csv"
    pd.DataFrame([[1, 5, 7, f"Gout{text}, left"]], columns=HEADER).iloc[:, list(order)].to_csv(file, index=False)
    assert notes(file) == [("1", "7", f"Gout{text}, left")]


@pytest.mark.parametrize("delimiter", ",\t|")
def test_a_quoted_note_may_hold_a_table(tmp_path, delimiter):
    def write(*table):
        text = "\n".join(["Labs:", *map(delimiter.join, table)])
        with open(tmp_path / "notes.csv", "w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([HEADER, [1, 5, 7, text]])
        return [("1", "7", text)]

    right = write(["Na", "140", "mmol/L", "normal"], ["fever for 2 days", "2", "3", "4"], ["1", "2"])
    assert notes(tmp_path / "notes.csv") == right
    right = write(["140", "4.1", "100", "24"])
    with pytest.raises(InputError, match=r"line 2: a quote opens here and closes on line 3.*`quoting: standard`"):
        notes(tmp_path / "notes.csv")
    assert notes(tmp_path / "notes.csv", quoting="standard") == right


@pytest.mark.parametrize(
    ("rule", "footer"),
    [
        ("--|---|---|----", "\n(1 rows affected)\n\nCompletion time: 2024-03-04T10:00:00.12-05:00"),
        ("--+---+---+----", "(1 row)"),
        ("ID|CSN|MRN|BODY", "\n1 row selected."),
    ],
)
def test_what_a_sql_client_prints_around_the_rows_is_counted_and_not_loaded(tmp_path, rule, footer):
    (file := tmp_path / "notes.csv").write_text(f"ID|CSN|MRN|BODY\n{rule}\n-1|5|7|--\n{footer}\n")
    assert notes(file) == [("-1", "7", "--")]
    (part,) = table_source({"notes": {"path": str(file), **KEYS}}).files
    assert len(list(part.rows())) == len(file.read_text().splitlines()) - 1


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "ID,CSN,MRN,BODY\r\n1,5,7,Ménière\r\n"), ("a.jsonl", '{"ID":1,"CSN":5,"MRN":7,"BODY":"Ménière"}')],
)
def test_another_encoding_is_refused_by_its_key_and_read_with_it(tmp_path, encoding, name, content):
    (tmp_path / name).write_bytes(content.encode(encoding))
    with pytest.raises(InputError, match="`encoding`"):
        notes(tmp_path / name)
    assert read({"encoding": encoding, "notes": {"path": str(tmp_path / name), **KEYS}}, "text") == [("Ménière",)]


def test_float_ids_in_parquet_are_whole_or_refused(tmp_path):
    table = pd.DataFrame({"ID": [12345678901.0, 10000000000.0], "CSN": [None, 5], "MRN": 7, "BODY": "Gout."})
    table.to_parquet(file := tmp_path / "notes.parquet")
    assert [row[0] for row in notes(file)] == ["12345678901", "10000000000"]
    table.astype({"ID": "float32"}).to_parquet(file)
    with pytest.raises(InputError, match="ID is not an id"):
        notes(file)


def test_a_partition_keeps_its_zeros_and_every_part_needs_its_columns(tmp_path):
    table = pd.DataFrame([[1, 5, "007", "Gout."]], columns=HEADER)
    table.to_parquet(tmp_path, partition_cols=["MRN"])
    assert notes(tmp_path) == [("1", "007", "Gout.")]
    table.drop(columns="BODY").to_parquet(tmp_path / "z.parquet")
    with pytest.raises(InputError, match=r"z\.parquet lacks the column BODY"):
        notes(tmp_path)


def test_a_workbook_is_read_as_it_shows(tmp_path):
    header, signed = [*HEADER, "AT"], datetime(2024, 4, 3, 10, 30)
    file = write_workbook(
        tmp_path / "notes.xlsx",
        Query=[["SELECT 1"]],
        March=[["Notes"], [], header, [12345678901, 5, (7, "000"), "Gout,_x000D_\nleft.", signed], []],
        April=[header, [2, None, "Z8", "Asthma."]],
    )
    source = table_source({"date_order": "dmy", "notes": {"path": str(file), "written_at": "AT", **KEYS}})
    assert rows_of(source, "note_id", "patient_id", "text", "at") == [
        ("12345678901", "007", "Gout,\r\nleft.", signed),
        ("2", "Z8", "Asthma.", None),
    ]
    assert notes(file, sheet="april") == [("2", "Z8", "Asthma.")]


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ({"A": [HEADER, [1, 5, 7, "x" * 40_000]]}, "sheet A, line 2: BODY is lost: Excel cut it"),
        ({"A": [HEADER, [1, 5, 7, "#NAME?"]]}, "took it for a formula"),
        ({"A": [HEADER, [1234567890123450000, 5, 7, "Gout."]]}, "a spreadsheet rounded it"),
        ({"A": [HEADER], "B": [[2, 5, 7, "Gout."]]}, "B is as wide as A.*`sheet`"),
        ({"A": [HEADER], "B": [[*HEADER, "DRAFT"]]}, "different tables.*`sheet`"),
        ({"A": [HEADER[:3]]}, "lacks the column BODY"),
    ],
)
def test_a_workbook_that_has_lost_something_is_refused(tmp_path, sheets, cause):
    with pytest.raises(InputError, match=cause):
        notes(write_workbook(tmp_path / "notes.xlsx", **sheets))


def test_a_file_that_is_only_named_as_a_workbook(tmp_path):
    (tmp_path / "notes.xlsx").write_bytes(one_note(1))
    with pytest.raises(InputError, match=r"not an intact \.xlsx"):
        notes(tmp_path / "notes.xlsx")


def test_a_list_of_codes_in_a_workbook(tmp_path):
    rows = [["Diabetes and sepsis"], ["System", "Code"], ["ICD9CM", (250, "0.00")], ["ICD9CM", (38.9, "000.0")]]
    file = write_workbook(tmp_path / "codes.xlsx", Codes=[*rows, ["icd-10-cm", "E11*"]])
    assert read_patterns(Location.of(file), None) == [("ICD9CM", "250.00"), ("ICD9CM", "038.9"), ("ICD10CM", "E11*")]


def test_a_quote_that_closes_in_another_column_names_the_key_too(tmp_path):
    (tmp_path / "a.tsv").write_text('ID\tCSN\tMRN\tTITLE\tBODY\n1\t5\t7\t"Ow\tGout.\n2\t6\t8\tVisit\t5\'10"\n')
    with pytest.raises(InputError, match="`quoting: none`"):
        notes(tmp_path / "a.tsv")
