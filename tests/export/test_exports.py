import csv

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import medcode_spark as medcode
from medcode_spark import commands
from medcode_spark.cli.main import main
from medcode_spark.errors import MedcodeError
from medcode_spark.export.files import _as_plain_text
from tests.support.lakehouse import rows
from tests.support.models import save_random_mvc
from tests.support.own_tables import write_tables

NOTE_NLP = (
    "note_nlp_id note_id section_concept_id snippet offset lexical_variant note_nlp_concept_id "
    "note_nlp_source_concept_id nlp_system nlp_date nlp_datetime term_exists term_temporal term_modifiers"
)


@given(st.text("=+-@ \t\r\na1"))
def test_no_cell_is_a_formula(text):
    cell = _as_plain_text(pa.table({"a": [text]}))["a"][0].as_py()
    assert not cell.lstrip(" \n").startswith(("=", "+", "-", "@"))
    assert cell in (text, f"'{text}")


@pytest.mark.main_job
def test_suggestions_as_csv_and_parquet(spark, clean, tmp_path):
    main(["export", "suggestions", str(tmp_path / "a.csv"), "--lakehouse", str(clean[0])])
    exported = pd.read_csv(tmp_path / "a.csv", dtype={"encounter_id": str, "code": str})
    assigned = rows(spark, clean[0], "SELECT encounter_id, code FROM suggestions WHERE assigned")
    assert sorted(zip(exported.encounter_id, exported.code, strict=True)) == sorted(assigned)
    assert (exported.predicted.all(), exported.stale.any()) == (True, False)
    with pytest.raises(MedcodeError, match="--overwrite"):
        commands.export_suggestions(spark, clean[0], tmp_path / "a.csv")
    commands.export_suggestions(spark, clean[0], tmp_path / "a.parquet", min_score=1)
    assert list(pd.read_parquet(tmp_path / "a.parquet").columns) == list(exported.columns)


@pytest.mark.slow
def test_omop_rows(spark, tmp_path):
    def read(table):
        with open(tmp_path / "cdm" / f"{table}.csv", newline="") as file:
            return list(csv.DictReader(file))

    texts = {"1": "=😀 fever and\r\ncough", "2": "renal failure " * 40, "3": "a fever"}
    notes = [(number, f"{number}00", "7", "2024-01-01", "Signed", text) for number, text in texts.items()]
    stays = [
        ("100", "7", "2024-01-01", "2024-01-09"),
        ("200", "7", "2024-01-05", "2024-01-06"),
        ("300", "7", "2024-02-01", ""),
    ]
    lake, model = tmp_path / "lake", save_random_mvc(tmp_path / "model", lambda weights: weights["bias"].fill(3))
    medcode.ingest_table(spark, lake, write_tables(tmp_path, notes, stays, []))
    medcode.code(spark, lake, model.uri)
    medcode.cohort(
        spark, lake, {"name": "a", "source": "suggested", "level": "encounter", "include": {"codes": {"ICD9CM": "40*"}}}
    )
    medcode.ingest_table(spark, lake, write_tables(tmp_path, [(*notes[2][:5], "amended")], stays, []))
    (athena := tmp_path / "athena").mkdir()
    (athena / "CONCEPT.csv").write_text(
        'concept_id\tconcept_name\tvocabulary_id\tconcept_code\n11\t"a\tICD9CM\t401.9\n'
    )
    (athena / "CONCEPT_RELATIONSHIP.csv").write_text(
        "concept_id_1\tconcept_id_2\trelationship_id\tinvalid_reason\n11\t22\tMaps to\t\n"
    )
    result = commands.export_omop(spark, lake, tmp_path / "cdm", vocabulary=athena, first_id=5)

    terms = read("NOTE_NLP")
    assert list(terms[0]) == NOTE_NLP.split()
    assert [int(term["note_nlp_id"]) for term in terms] == list(range(5, 5 + len(terms)))
    stale = rows(spark, lake, "SELECT code FROM suggestions WHERE assigned AND encounter_id = '300'")
    assert stale
    assert ({term["note_id"] for term in terms}, result.left_out["stale"]) == ({"1", "2"}, len(stale))
    for term in terms:
        assert texts[term["note_id"]][int(term["offset"]) :].startswith(term["lexical_variant"])
        assert term["term_modifiers"].startswith("predicted=true;")
        assert len(term["snippet"]) <= 250
        assert term["note_id"] != "1" or term["snippet"] == f"'{texts['1']}"
        concepts = term["note_nlp_source_concept_id"], term["note_nlp_concept_id"]
        assert concepts == (("11", "22") if "code=401.9" in term["term_modifiers"] else ("0", "0"))
    periods = [["5", "7", "2024-01-01", "2024-01-09"], ["5", "7", "2024-02-01", "2024-02-01"]]
    assert sorted(list(row.values()) for row in read("COHORT")) == periods
    assert read("COHORT_DEFINITION")[0]["cohort_definition_name"] == "a/1 (predicted)"

    medcode.ingest_table(spark, lake, write_tables(tmp_path, [("04", *notes[0][1:])], stays, []))
    medcode.code(spark, lake, model.uri)
    with pytest.raises(MedcodeError, match="note_id to be a whole number"):
        commands.export_omop(spark, lake, tmp_path / "cdm", overwrite=True)
    assert read("NOTE_NLP") == terms
