import unicodedata
from collections import Counter

import pytest

from medcode_spark.errors import InputError
from medcode_spark.sources.codiesp import codiesp_source
from tests.support.codiesp import write_corpus


def read(folder, language="es"):
    return [row for file in codiesp_source(folder, language).files for row in file.rows()]


def test_fragments_are_sorted_and_empty_ones_dropped(tmp_path):
    (mention,) = (row for row in read(write_corpus(tmp_path)) if row["kind"] == "mention")
    assert (mention["code"], mention["spans"]) == ("J18.9", [[0, 8], [15, 22]])


def test_offsets_that_other_line_breaks_have_shifted_are_refused(tmp_path):
    case = write_corpus(tmp_path) / "train/text_files/a.txt"
    case.write_bytes(case.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(InputError, match=r"trainX.tsv, line 1: the offsets do not point at the mention in a.txt"):
        read(tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        lambda line: line + "\t",
        lambda line: "\t".join(f'"{cell}"' for cell in line.split("\t")),
        lambda line: unicodedata.normalize("NFD", line),
    ],
)
def test_tables_as_people_save_them_read_as_clean_ones(tmp_path, change):
    clean = read(write_corpus(tmp_path))
    for table in tmp_path.glob("*/*.tsv"):
        table.write_text("".join(f"{change(line)}\r\n" for line in table.read_text().splitlines()), newline="")
    assert read(tmp_path) == clean


def test_a_missing_code_table(tmp_path):
    (write_corpus(tmp_path) / "train/trainP.tsv").unlink()
    with pytest.raises(InputError, match=r"trainP\.tsv is missing"):
        read(tmp_path)


@pytest.mark.parametrize(("language", "notes"), [("es", 3498), ("en", 750)])
def test_the_real_corpus_reads_whole(shared, language, notes):
    folder = shared / "data/codiesp"
    kinds = Counter(row["kind"] for row in read(folder, language))

    def lines(pattern):
        return sum(len(file.read_bytes().splitlines()) for file in folder.glob(pattern))

    assert (kinds["note"], kinds["code"]) == (notes, lines("*/*[DP].tsv"))
    assert kinds["mention"] == (lines("*/*X.tsv") if language == "es" else 0)
