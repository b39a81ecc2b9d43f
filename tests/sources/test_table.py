from datetime import datetime

import pandas as pd
import pytest

from medcode_spark.errors import InputError
from medcode_spark.sources.mimic4 import mimic4_source
from medcode_spark.sources.screening import spoilt_numbers
from tests.support.own_tables import CODES, MAPPING, NOTES, frame, read, rows_of, write_tables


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
        ({"encoding": "ansi-ish"}, "encoding: there is no encoding ansi-ish"),
        ({"date_format": "DD/MM/YYYY"}, "date_format.1: the pattern DD/MM/YYYY must give a year, a month and a day"),
        ({"id_prefix": "a b"}, "no spaces"),
        ({"codes": [("1", "1", "10", "Asthma")]}, "line 2: CODE is not an ICD10CM code"),
        ({"codes": [("1", "1", "SNOMED", "1")]}, "SET is none of 10, 9, cpt"),
    ],
)
def test_a_bad_mapping(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        read(write_tables(tmp_path, **settings))


def test_a_code_that_says_null_is_told_from_an_empty_cell(tmp_path):
    codes = [("100", "1", "10", code) for code in ("NULL", " \\N ", "")]
    found = read(write_tables(tmp_path, codes=codes), "kind", "written")[-3:]
    assert found == [("no_code", "NULL"), ("no_code", "\\N"), ("no_code", None)]


@pytest.mark.parametrize("word", ["NULL", "null   ", "\\N", "nan", "None", "<NA>", "N/A"])
def test_a_word_for_a_missing_value_is_no_text(tmp_path, word):
    notes = [("1", "100", "7", "", "", word), ("2", "100", "7", "", "", f"{word} found")]
    assert read(write_tables(tmp_path, notes=notes), "text", "text_length")[2:4] == [
        (None, 0),
        (f"{word} found", len(word) + 6),
    ]


def test_markup_is_converted(tmp_path):
    notes = [("1", "100", "7", "", "", "<div>No fever</div><div>Hypokalemia</div>")]
    assert read(write_tables(tmp_path, notes=notes), "text", "text_length")[2] == ("No fever\nHypokalemia", 20)


def read_part(folder, part, rows, keys, *wanted):
    (folder / "rows.csv").write_text(rows)
    return read({part: {"path": str(folder / "rows.csv"), **keys}}, *wanted)


def test_the_facts_of_a_stay(tmp_path):
    rows = "stay,mrn,type,ward,plan,left\n1,7,Inpatient,Cardiology,Medicare,01\n2,7,ED,,NULL,20.0\n3,7,Day,,,\n"
    keys = {"encounter_id": "stay", "patient_id": "mrn", "service": "ward", "payer": "plan", "discharge_status": "left"}
    facts = ("encounter_class", "service", "payer", "discharge_status")
    with pytest.raises(InputError, match=r"line 4: TYPE is not a value that we know.*values"):
        read_part(tmp_path, "encounters", rows, keys | {"encounter_class": "type"})
    classes = {"column": "type", "values": {"DAY": "outpatient"}}
    assert read_part(tmp_path, "encounters", rows, keys | {"encounter_class": classes}, *facts) == [
        ("inpatient", "Cardiology", "Medicare", "01"),
        ("emergency", None, None, "20"),
        ("outpatient", None, None, None),
    ]


def test_present_on_admission(tmp_path):
    keys = {"encounter_id": "stay", "code": "dx", "system": "ICD10CM", "poa": "poa"}
    rows = "stay,dx,poa\n" + "".join(f"1,I10,{poa}\n" for poa in ("Y", "no", "u", "W", "1", ""))
    assert [poa for (poa,) in read_part(tmp_path, "billed_codes", rows, keys, "poa")] == [*"YNUW", None, None]
    flags = keys | {"poa": {"column": "poa", "values": {"1": "Y", "0": "N"}}}
    assert read_part(tmp_path, "billed_codes", "stay,dx,poa\n1,I10,1\n1,R05,0", flags, "poa") == [("Y",), ("N",)]


def test_versions_are_compared_in_utc_to_the_microsecond(tmp_path):
    keys = {"note_id": "id", "encounter_id": "id", "text": "body", "written_at": "at", "updated_at": "at"}
    assert read_part(tmp_path, "notes", "id,at,body\n1,2024-11-03 01:30:00.25-05:00,x", keys, "at", "updated_at") == [
        (datetime(2024, 11, 3, 1, 30), datetime(2024, 11, 3, 6, 30, 0, 250_000))
    ]


def test_mimic4_notes_and_split_files(tmp_path):
    tables = {
        "hosp/admissions": "subject_id,hadm_id,admittime,dischtime,insurance\n7,100,2150-01-01,2150-01-02,Medicaid",
        "hosp/services": "hadm_id,transfertime,curr_service\n100,2150-01-02,SURG\n100,2150-01-01,MED",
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
    assert [rows[0][fact] for fact in ("encounter_class", "service", "payer")] == ["inpatient", "SURG", "Medicaid"]
    assert rows[1]["at"] == datetime(2088, 1, 1)
    assert [(row["system"], row["code"]) for row in rows[2:4]] == [("ICD10CM", "E88.01"), ("ICD9Proc", "00.66")]
    assert (rows[4]["category"], rows[4]["encounter_id"], rows[5]["split"]) == ("Radiology", "100", "dev")
