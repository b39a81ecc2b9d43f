from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import BadCell, Cells
from medcode_spark.sources.formats.dates import DateStyle
from medcode_spark.sources.mimic4 import mimic4_source
from medcode_spark.sources.omop import omop_source
from medcode_spark.sources.screening import spoilt_numbers
from medcode_spark.sources.table import table_source
from tests.support.own_tables import CODES, MAPPING, NOTES, frame, write_tables


def rows_of(source, *keys):
    rows = [row for file in source.files for row in file.rows() if row["kind"] != "blank"]
    if keys:
        return [tuple(row.get(key) for key in keys) for row in rows]
    return [{key: value for key, value in row.items() if key not in ("line", "written")} for row in rows]


def read(mapping, *keys):
    return rows_of(table_source(mapping), *keys)


def test_each_row_is_loaded_or_set_aside_for_a_reason(tmp_path):
    assert read(write_tables(tmp_path), "kind", "patient_id", "code")[2:] == [
        ("note", "007", None),
        ("note", "8", None),
        ("marked_as_error", None, None),
        ("code", None, "J18.9"),
        ("other_system", None, None),
        ("code", None, "038.9"),
        ("code", None, "250.00"),
    ]


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "jsonl.gz", "tsv"])
def test_every_format_reads_alike(tmp_path, suffix):
    clean, notes = read(write_tables(tmp_path)), frame("notes", NOTES).astype({"DOC": int, "CSN": float})
    notes["Signed"], file = pd.to_datetime(notes["Signed"]), tmp_path / f"other.{suffix}"
    if suffix == "parquet":
        notes.to_parquet(file)
    elif suffix == "tsv":
        notes.to_csv(file, sep="\t", encoding="utf-8-sig")
    else:
        notes.to_json(file, orient="records", lines=True, date_format="iso")
    assert (
        read(
            MAPPING
            | {
                name: MAPPING[name] | {"path": str(tmp_path / path)}
                for name, path in {"notes": file.name, "encounters": "stays.csv", "billed_codes": "codes.csv"}.items()
            }
        )
        == clean
    )


def test_codes_dotted_or_not_and_in_any_case(tmp_path):
    clean = read(write_tables(tmp_path))
    assert (
        read(write_tables(tmp_path, codes=[(*row[:3], f" {row[3].replace('.', '').lower()} ") for row in CODES]))
        == clean
    )


def time_of(text, order=None):
    return Cells({"at": 0}, [text]).time("at", DateStyle(order))


@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)).map(
        lambda moment: moment.replace(second=0, microsecond=0)
    ),
    st.sampled_from(
        [
            *(
                (form, None)
                for form in ("%Y-%m-%dT%H:%M:%S.000+01:00", "%Y%m%d %H%M", "%Y%m%d%H%M%S", "%Y/%m/%d %I:%M %p")
            ),
            *((form, None) for form in ("%d-%b-%Y %H:%M", "%B %d, %Y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT")),
            *(("%d.%m.%Y %H:%M", "dmy"), ("%d/%m/%Y %H:%M:%S", "dmy"), ("%m/%d/%Y %I:%M:%S %p", "mdy")),
        ]
    ),
)
def test_a_time_in_any_spelling(moment, spelling):
    assert time_of(moment.strftime(spelling[0]), spelling[1]) == moment


@pytest.mark.parametrize(
    ("text", "order", "cause"),
    [
        ("03/04/2024", None, "either way round"),
        ("13/04/2024", "mdy", "in the order mdy"),
        ("03/04/24", "dmy", "no year of four digits"),
        ("03/04/24 1530", "dmy", "no year of four digits"),
        ("45355", None, "day number"),
        ("March 2024", None, "lacks its day"),
        ("Mr Zorblatt 1950", None, "not a date"),
    ],
)
def test_a_time_in_doubt_is_refused(text, order, cause):
    with pytest.raises(BadCell, match=cause):
        time_of(text, order)


def test_the_message_for_day_and_month_names_the_setting(tmp_path):
    stays = [("100", "007", "04/03/2024", "")]
    with pytest.raises(InputError, match=r"stays\.csv, line 2: IN .* either way round.*`date_order`"):
        read(write_tables(tmp_path, stays=stays))
    assert read(write_tables(tmp_path, stays=stays, date_order="dmy"), "at")[0] == (datetime(2024, 3, 4),)


def test_null_is_no_encounter_and_no_text(tmp_path):
    assert read(write_tables(tmp_path, notes=[("1", "NULL", "7", "NULL", "", "NULL")]), "encounter_id", "text")[2] == (
        None,
        None,
    )


@pytest.mark.parametrize(
    ("codes", "suspect"),
    [
        ("389 4019", "389"),
        ("250 401.9", "250"),
        ("428.2 401.9", "428.2"),
        ("486.0", "486.0"),
        ("4019 486 25000", None),
        ("389 0389", None),
        ("250 428.20", None),
    ],
)
def test_codes_that_became_numbers(codes, suspect):
    assert (spoilt_numbers([("ICD9CM", code) for code in codes.split()]) or [None])[0] == suspect


def test_a_list_of_systems_goes_by_spelling_unless_that_is_ambiguous(tmp_path):
    billed = MAPPING["billed_codes"] | {"system": ["icd-9-cm", "ICD10CM"]}
    codes = [("100", "1", "", code) for code in ("E119", "E8497", "4280", "V5861")]
    found = read(write_tables(tmp_path, codes=codes, billed_codes=billed), "system", "code")[-4:]
    assert found == [("ICD10CM", "E11.9"), *(("ICD9CM", code) for code in ("E849.7", "428.0", "V58.61"))]
    with pytest.raises(InputError, match="both ICD10CM and ICD9CM"):
        read(write_tables(tmp_path, codes=[("100", "1", "", "E8801")], billed_codes=billed))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"note": {}, "date_order": "ymd"}, "date_order: input should be 'dmy' or 'mdy'; note is not a known key"),
        ({"encounters": {"path": "stays.csv"}}, "encounters.1.encounter_id is missing"),
        ({"encounters": MAPPING["encounters"] | {"table": "stays"}}, "either `path` or `table`"),
        ({"encounters": MAPPING["encounters"] | {"path": "none.csv"}}, "There is no file or folder"),
        ({"encounters": MAPPING["encounters"] | {"ended_at": "Left"}}, "lacks the column LEFT"),
        ({"codes": [("1", "1", "SNOMED", "1")]}, "SET is none of 10, 9, cpt"),
    ],
)
def test_a_bad_mapping(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        read(write_tables(tmp_path, **settings))


def write_omop(folder):
    tables = {
        "NOTE": "note_id,person_id,note_date,note_text,visit_occurrence_id\n1,7,2024-03-04,Fever.,100",
        "visit_occurrence": "visit_occurrence_id,person_id,visit_start_date,visit_end_date\n100,7,20240304,20240305",
        "person": "person_id,gender_concept_id,year_of_birth\n7,8532,1950",
        "condition_occurrence": "person_id,visit_occurrence_id,condition_source_value,condition_source_concept_id\n"
        "7,100,R50.9,1\n7,100,4280,2\n7,100,386661006,0\n7,,I10,0",
        "procedure_occurrence": "person_id,visit_occurrence_id,procedure_source_value\n7,100,99213\n7,100,0BH17EZ",
    }
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


def test_omop_takes_icd_source_codes_and_believes_the_concept_table(tmp_path):
    rows = rows_of(omop_source(None, write_omop(tmp_path)), "kind", "code", "sex", "at")
    assert rows[2] == ("patient", None, "F", datetime(1950, 1, 1))
    expected = ["R50.9", "428.0", "other_system", "no_encounter", "other_system", "0BH17EZ"]
    assert [code or kind for kind, code, *_ in rows[3:]] == expected
    concepts = 'concept_id\tconcept_name\tdomain_id\tvocabulary_id\tx\n1\t"a\tc\tICD10CM\tx\n2\tb\tc\tLocal\tx\n'
    (tmp_path / "CONCEPT.csv").write_text(concepts)
    assert rows_of(omop_source(None, tmp_path), "kind")[3:5] == [("code",), ("other_system",)]


def test_mimic4_notes_and_split_files(tmp_path):
    tables = {
        "hosp/admissions": "subject_id,hadm_id,admittime,dischtime\n7,100,2150-01-01,2150-01-02",
        "hosp/patients": "subject_id,gender,anchor_age,anchor_year,dod\n7,F,60,2148,",
        "hosp/diagnoses_icd": "subject_id,hadm_id,seq_num,icd_code,icd_version\n7,100,1,E8801,10",
        "hosp/procedures_icd": "subject_id,hadm_id,seq_num,icd_code,icd_version\n7,100,1,0066,9",
        "note/radiology": "note_id,subject_id,hadm_id,note_type,charttime,text\n7-RR-1,7,100.0,RR,2150-01-01,Clear.",
    }
    for name, text in tables.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.csv").write_text(text)
    pd.DataFrame({"_id": [100], "split": ["val"]}).to_feather(tmp_path / "split.feather")
    rows = rows_of(mimic4_source(tmp_path, splits=[tmp_path / "split.feather"]))
    assert rows[1]["at"] == datetime(2088, 1, 1)
    assert [(row["system"], row["code"]) for row in rows[2:4]] == [("ICD10CM", "E88.01"), ("ICD9Proc", "00.66")]
    assert (rows[4]["category"], rows[4]["encounter_id"], rows[5]["split"]) == ("Radiology", "100", "dev")
