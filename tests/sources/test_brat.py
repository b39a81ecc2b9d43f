import unicodedata

import pytest

from medcode_spark.errors import InputError
from medcode_spark.sources.brat import brat_source
from tests.support.own_tables import write_workbook

TEXT = "Neumonía\nbasal derecha.\nFiebre y TAC."
ANNOTATIONS = """T1\tDisease 15 22;0 8\tderecha Neumonía
#1\tAnnotatorNotes T1\tj189
T2\tDisease 24 30\tFiebre
#2\tAnnotatorNotes T2\tprobable
N1\tReference T2 ICD10:R50.9\tFever
N2\tReference T2 ICD10:R68.83
T3\tTest 33 36\tTAC
#3\tAnnotatorNotes T3\task Dr Zorblatt
R1\tShows Arg1:T3 Arg2:T1
A1\tNegated T2
"""


def read(folder, system="icd-10-cm", text=TEXT, annotations=ANNOTATIONS, **options):
    (folder / "a.txt").write_bytes(text.encode())
    (folder / "a.ann").write_bytes(annotations.encode())
    return [row for file in brat_source(folder, system, **options).files for row in file.rows()]


def mentions(rows):
    text = rows[0]["text"]
    found = (row for row in rows if row["kind"] == "mention")
    return [(row["system"], row["code"], [text[start:end] for start, end in row["spans"]]) for row in found]


def test_codes_come_from_notes_and_normalisation_lines_and_a_remark_is_none(tmp_path):
    rows = read(tmp_path)
    assert mentions(rows) == [
        ("ICD10CM", "J18.9", ["Neumonía", "derecha"]),
        ("ICD10CM", "R50.9", ["Fiebre"]),
        ("ICD10CM", "R68.83", ["Fiebre"]),
    ]
    assert [row["code"] for row in rows if row["kind"] == "code"] == ["J18.9", "R50.9", "R68.83"]
    assert [row["kind"] for row in rows].count("mention_without_code") == 1
    assert "Zorblatt" not in str(rows)


def test_a_system_of_ones_own_with_several_codes_in_a_note(tmp_path):
    annotations = (
        "T1\tA 0 8\tNeumonía\n#1\tAnnotatorNotes T1\t8000/6 + 0012\nT2\tB 24 30\tFiebre\n#2\tAnnotatorNotes T2\tx\n"
    )
    found = mentions(read(tmp_path, "ICD-O", annotations=annotations, types=["A"]))
    assert found == [("ICD-O", "0012", ["Neumonía"]), ("ICD-O", "8000/6", ["Neumonía"])]


@pytest.mark.parametrize(
    ("text", "annotations"),
    [
        ("\ufeff" + TEXT, "\ufeff" + ANNOTATIONS + "\n\n"),
        (TEXT.replace("\n", "\r\n"), ANNOTATIONS.replace("\n", "\r\n")),
        (TEXT, unicodedata.normalize("NFD", ANNOTATIONS).replace("\t", "    ")),
        (TEXT, "\n".join(reversed(ANNOTATIONS.splitlines()))),
    ],
)
def test_files_as_people_save_them_read_as_clean_ones(tmp_path, text, annotations):
    assert sorted(mentions(read(tmp_path, text=text, annotations=annotations))) == mentions(read(tmp_path))


def test_offsets_may_count_a_byte_order_mark(tmp_path):
    annotations = "T1\tD 5 9\tgout\n#1\tAnnotatorNotes T1\tM10.9\n"
    assert mentions(read(tmp_path, text="\ufeffHas gout.", annotations=annotations)) == [("ICD10CM", "M10.9", ["gout"])]


def test_titles_in_a_workbook(tmp_path):
    titles = write_workbook(tmp_path / "titles.xlsx", Sheet=[["Code", "Title"], ["j189", "Neumonía"]])
    assert [row["title"] for row in read(tmp_path, titles=titles) if row["kind"] == "title"] == ["Neumonía"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text": " " + TEXT}, "a.ann, line 1: the offsets do not point"),
        ({"annotations": ANNOTATIONS + "T4\tDisease 3"}, "line 11: this is not a line of BRAT"),
        ({"annotations": ANNOTATIONS.replace("T3\tTest", "T1\tTest")}, "two entities the same id"),
        ({"annotations": ANNOTATIONS.replace("Notes T1", "Notes T9")}, "line 2: it refers to an entity"),
        ({"annotations": "T1\tA 0 8\tNeumonía\n"}, "No entity in .* has a code"),
        ({"system": "ICD9CM"}, "line 2: the code is not in the form of ICD9CM"),
        ({"annotations": ANNOTATIONS.replace("j189", "asthma")}, "line 2: the code is not in the form of ICD10CM"),
        ({"system": "=cmd"}, "cannot name a code system"),
        ({"types": ["Diseases"]}, "no entity of the type Diseases"),
    ],
)
def test_bad_input_is_named(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, **change)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([], "has no .txt files"),
        (["a.txt", "b.ann"], "b.ann has no .txt file"),
        (["a.txt", "more/b.txt", "more/b.ann"], "more has .ann files"),
        (["a.txt", "b.txt.gz", "b.ann.gz"], "is compressed"),
        (["train/a.txt", "dev/a.txt"], "Keep it in one split"),
        (["train/a.txt", "valid/b.txt", "valid/b.ann"], "valid has .ann files but is none of"),
    ],
)
def test_a_layout_that_would_lose_cases(tmp_path, files, cause):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=cause):
        brat_source(tmp_path, "S")
