import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.coders.builtin.procedures import ProcedureLinker, compile_procedures, patterns
from medcode_spark.coders.builtin.procedures.linker import BUILDERS
from medcode_spark.codes.reference import find_books
from medcode_spark.text.abbreviations import Abbreviations
from medcode_spark.text.document import Document

LINES = Path(__file__).with_name("procedure_cases.tsv").read_text().splitlines()
CASES = [tuple(line.replace(r"\n", "\n").split("\t")) for line in LINES if not line.startswith("#")]
SMALL_BOOKS = {
    "icd10pcs_index_2025.xml": """<index><mainTerm><title>Gastropexy</title>
        <term><see>Repair<codes>0DQ6</codes></see></term><term><see>Reposition<codes>0DS6</codes></see></term>
        </mainTerm></index>""",
    "icd10pcs_definitions_2025.xml": """<definitions><section code="0">
        <axis pos="4"><terms><title>Tarsal, Right</title><title>Tarsal, Left</title>
        <includes>Medial cuneiform bone</includes></terms></axis>
        <axis pos="6"><terms><title>Intraluminal Device, Drug-eluting in Heart and Great Vessels</title>
        <includes>Acme(R) Coronary Stent</includes></terms></axis></section></definitions>""",
}


@pytest.fixture(scope="module")
def without_books():
    return ProcedureLinker.load({})


@pytest.fixture(scope="module")
def with_books(shared):
    compiled = compile_procedures(find_books(shared / "data/reference-2025"))
    return ProcedureLinker(json.loads(json.dumps(compiled)))


def assigned(linker, text, abbreviations=None):
    mentions = linker.link(Document(text), abbreviations or Abbreviations.load())
    return [mention.code for mention in mentions if mention.score >= 0.5]


@pytest.mark.parametrize("books", ["without_books", "with_books"])
@pytest.mark.parametrize(("codes", "text"), CASES)
def test_cases(request, books, codes, text):
    linker, expected = request.getfixturevalue(books), codes.split()
    for written in (text, text.replace("\n", "\r\n"), text.upper()):
        found = assigned(linker, written)
        assert (found[:1], sorted(found)) == (expected[:1], sorted(expected)), written


def test_a_mention_has_its_title_and_its_place(without_books):
    text = "Procedure: laparoscopic cholecystectomy."
    (mention,) = without_books.link(Document(text), Abbreviations.load())
    assert text[mention.start : mention.end] == "cholecystectomy"
    assert mention.title == "Resection of Gallbladder, Percutaneous Endoscopic Approach"


def test_the_books_add_names_body_parts_and_brands(tmp_path, without_books):
    for name, content in SMALL_BOOKS.items():
        (tmp_path / name).write_text(content)
    text = "Procedures:\n1. Laparoscopic gastropexy.\n2. Acme stent to the LAD.\n3. ORIF of left medial cuneiform bone."
    assert sorted(assigned(ProcedureLinker.load(find_books(tmp_path)), text)) == ["027034Z", "0DS64ZZ", "0QSM04Z"]
    assert assigned(without_books, text) == ["02703DZ"]


def test_a_users_abbreviation_can_name_a_procedure(tmp_path, without_books):
    (tmp_path / "own.csv").write_text("LCCY,laparoscopic cholecystectomy\n")
    assert assigned(without_books, "Procedure: LCCY", Abbreviations.load(tmp_path / "own.csv")) == ["0FT44ZZ"]


def test_every_row_of_the_tables_can_give_a_valid_code(without_books):
    codes = "\n".join(without_books.titles())
    templates = {one for name in patterns.names() if name.codes not in BUILDERS for one in re.split("[ /]", name.codes)}
    wanted = {template.replace("*", ".") for template in templates} | {detail.codes for detail in patterns.details()}
    assert [pattern for pattern in sorted(wanted) if not re.search(f"^{pattern}$", codes, re.MULTILINE)] == []


@given(st.lists(st.sampled_from(sorted({word for _, text in CASES for word in text.split(" ")})), max_size=30))
def test_any_jumble_of_words_gives_valid_codes_once_each(without_books, jumble):
    text = "Procedure: " + " ".join(jumble)
    mentions = without_books.link(Document(text), Abbreviations.load())
    assert len({mention.code for mention in mentions}) == len(mentions)
    assert all(len(one.code) == 7 and 0 < one.score < 1 and text[one.start : one.end].strip() for one in mentions)
