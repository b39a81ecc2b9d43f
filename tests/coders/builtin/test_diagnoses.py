import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.english import aci_bench
from medcode_spark.coders.builtin.book_terms import all_terms
from medcode_spark.coders.builtin.lexicon import content_words, data_lines
from medcode_spark.codes.code_tree import node_of
from medcode_spark.codes.index import read_index
from medcode_spark.codes.reference import Book, BookFile
from medcode_spark.errors import InputError
from medcode_spark.records import Encounter, Note
from medcode_spark.text.markup import plain_text

with (Path(__file__).parent / "diagnosis_cases.tsv").open(encoding="utf-8") as _lines:
    CASES = list(
        csv.DictReader((line for line in _lines if line[0] != "#"), delimiter="\t", quoting=csv.QUOTE_NONE, restval="")
    )
for _case in CASES:
    _case["text"] = json.loads(_case["text"])


def final(model, *texts, **facts):
    notes = tuple(Note(str(number), plain_text(text)) for number, text in enumerate(texts))
    (found,) = model.suggest([Encounter("e", notes, **facts)])
    return [one.code for one in sorted((one for one in found if one.assigned), key=lambda one: one.rank)]


def failures(model, cases):
    results = ((case, set(final(model, case["text"], encounter_class=case["class"] or None))) for case in cases)
    return [
        (case["text"], sorted(codes))
        for case, codes in results
        if not set(case["assign"].split()) <= codes <= {*case["assign"].split(), *case["may"].split()}
    ]


def test_the_regression_cases_from_the_titles_alone(from_titles):
    assert failures(from_titles, [case for case in CASES if not case["needs"]]) == []


def test_the_regression_cases_with_the_index(from_books):
    assert failures(from_books, CASES) == []


@pytest.mark.parametrize("model", ["from_titles", "from_books"])
def test_the_shared_coding_rules(shared, request, model):
    cases = map(json.loads, (shared / "cases/coding-rules/cases.jsonl").read_text().splitlines())
    listed = [case | {"assign": " ".join(case["assign"]), "may": " ".join(case["may"]), "class": ""} for case in cases]
    assert failures(request.getfixturevalue(model), listed) == []


def test_agreement_with_professional_coders(shared, from_books):
    assert aci_bench(from_books, shared / "data/aci-bench")["micro_f1"] >= 0.65


def test_a_clinic_note_is_coded_from_its_assessment_and_a_stay_for_its_comorbidities_too(from_titles):
    note = "HPI: Cough and a sore knee.\nPMH: Hypertension.\nASSESSMENT:\n1. Acute bronchitis.\n2. Hypokalemia.\n"
    assert final(from_titles, note) == ["J20.9", "E87.6"]
    assert final(from_titles, note, encounter_class="inpatient") == ["J20.9", "E87.6", "I10"]


def test_the_discharge_summary_speaks_for_the_stay(from_titles):
    nursing, admission = "Restless, with nausea and itching overnight.", "Assessment: pneumonia. Type 2 diabetes."
    summary = "Discharge diagnoses:\n1. Acute pulmonary embolism.\n2. Pneumonia, ruled out."
    assert final(from_titles, admission, nursing, summary) == ["I26.99", "E11.9"]


def test_detail_and_side_come_from_the_rest_of_the_note(from_titles):
    note = "HPI: He has chronic systolic heart failure. His left knee aches.\nAssessment:\n1. Heart failure\n2. Knee OA"
    assert final(from_titles, note) == ["I50.22", "M17.12"]


_PIECES = [
    "CHF",
    "no",
    "left",
    "fracture",
    "femur",
    ", ",
    ". ",
    "\r\n",
    " with ",
    "s/p",
    "😀",
    "(",
    "type 2",
    " ",
    "n/v",
]


@given(st.lists(st.sampled_from(_PIECES), max_size=40).map(" ".join))
def test_any_text_gives_billable_codes_with_evidence_inside_it(from_titles, text):
    (found,) = from_titles.suggest([Encounter("e", (Note("n", text),))])
    assert not any(one.assigned and "not_billable" in one.flags for one in found)
    assert all(0 <= start < end <= len(text) for one in found for _, spans in one.evidence for start, end in spans)


@given(st.sampled_from([case for case in CASES if "\n" not in case["text"] and case["text"][0].isalpha()]))
def test_spacing_changes_no_code(from_titles, case):
    assert final(from_titles, f"\r\n{case['text']}  \r\n") == final(from_titles, case["text"])


def test_each_of_our_own_terms_names_a_code_of_the_book():
    codes = [code for line in data_lines("terms.txt") for code in line.partition(":")[0].split()]
    assert [code for code in codes if node_of(code) is None] == []


_INDEX = """<ICD10CM.index><letter>
<mainTerm><title>Wobble<nemod>(mild)</nemod></title><code>G25.0</code>
  <term><title>with</title>
    <term><title>zigzag or zagzig gait</title><code>G30.9</code><manif>F02.80</manif></term></term>
</mainTerm>
<mainTerm><title>Totter, tottering</title><see>Wobble</see></mainTerm>
<mainTerm><title>Elbow</title><see>condition</see></mainTerm>
</letter></ICD10CM.index>"""


def test_the_index_gives_modifiers_cross_references_links_and_manifestations(tmp_path):
    (file := tmp_path / "icd10cm_index_2025.xml").write_text(_INDEX)
    terms = {term.words: term for term in all_terms({Book.INDEX: BookFile(file)})}
    assert terms[content_words("wobble")][1:3] == (content_words("mild"), ("G25.0",))
    linked = terms[content_words("totter zagzig gait")]
    assert (linked.codes, linked.complication) == (("G30.9", "F02.80"), content_words("zagzig gait"))
    assert content_words("elbow") not in terms
    file.write_text(_INDEX[:200])
    with pytest.raises(InputError, match="it again"):
        read_index(BookFile(file))
