import errno
import gzip
import sqlite3
import tracemalloc

import pytest

from medcode_spark.errors import InputError, describe
from medcode_spark.settings import parse_yaml
from medcode_spark.sources.brat import brat_source
from medcode_spark.sources.fhir import fhir_source
from medcode_spark.sources.formats.text_files import MAX_NOTE_CHARS
from medcode_spark.sources.splits import split_files
from medcode_spark.sources.table import table_source
from medcode_spark.storage import Location
from tests.support.own_tables import rows_of

KEYS = {"note_id": "id", "encounter_id": "id", "patient_id": "id", "text": "body"}


def mapped(file):
    return table_source({"notes": {"path": str(file), **KEYS}})


@pytest.mark.parametrize(
    ("name", "start", "source"),
    [
        ("a.csv.gz", b"", mapped),
        ("a.csv.gz", b"id,body\n1,", mapped),
        ("a.jsonl.gz", b'{"id": 1, "body": "', mapped),
        ("a.ndjson.gz", b'{"resourceType": "Patient", "id": "', lambda file: fhir_source(file.parent)),
    ],
)
def test_a_line_of_three_gigabytes_is_refused_in_little_memory(tmp_path, name, start, source):
    (tmp_path / name).write_bytes(gzip.compress(start) + gzip.compress(b"a" * 10_000_000) * 300)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="longer than the limit of 100,000,000 characters"):
            rows_of(source(tmp_path / name))
        assert tracemalloc.get_traced_memory()[1] < 3 * MAX_NOTE_CHARS
    finally:
        tracemalloc.stop()


def test_a_huge_text_or_split_file_is_refused(tmp_path):
    for name in ("a.txt", "train_full_hadm_ids.csv", "dev_full_hadm_ids.csv", "test_full_hadm_ids.csv"):
        with open(tmp_path / name, "wb") as file:
            file.write(b"1\n")
            file.truncate(2 * MAX_NOTE_CHARS)
    for file in (brat_source(tmp_path, "S").files[0], split_files(Location.of(tmp_path))[0]):
        with pytest.raises(InputError, match="longer than the limit"):
            list(file.rows())


@pytest.mark.parametrize("source", [mapped, lambda file: fhir_source(file.parent)])
def test_deeply_nested_json(tmp_path, source):
    (tmp_path / "a.ndjson").write_text('{"id":' * 100_000)
    with pytest.raises(InputError, match="line 1: the JSON is nested too deeply"):
        rows_of(source(tmp_path / "a.ndjson"))


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a: " + "[" * 60 + "]" * 60, "nested more deeply"),
        ("- " * 10_000, "nested more deeply"),
        ("a: &a [*a]", "nested more deeply"),
        ("- &0 x\n" + "".join(f"- &{at + 1} [{f'*{at},' * 9}]\n" for at in range(12)), "aliases expanded"),
        ("#" * 2_000_000, "longer than the limit"),
        ("a: 1\nb: {c: 1, c: 2}", "line 2: a key is given twice"),
    ],
    ids=["brackets", "dashes", "loop", "aliases", "long", "repeated"],
)
def test_yaml_past_a_limit(content, cause, as_text):
    with pytest.raises(InputError, match=cause):
        parse_yaml(content, "a.yaml", as_text=as_text)


def test_a_full_disk_says_so_whoever_found_it():
    wrapped = RuntimeError("unexpected position")
    wrapped.__context__ = OSError(errno.ENOSPC, "No space left on device")
    spark = Exception("[TASK_WRITE_FAILED] Zorblatt\nCaused by: java.io.IOException: No space left on device")
    for error in (wrapped, wrapped.__context__, spark, sqlite3.OperationalError("database or disk is full")):
        assert "is full" in describe(error)
        assert "Zorblatt" not in describe(error)
