import subprocess
import sys

import pytest

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.storage import Location, scratch


def test_scratch_goes_after_an_error_and_after_a_kill_but_not_while_in_use(tmp_path):
    parent = Location.of(tmp_path)
    claim = f"from medcode_spark.storage import *; claim_scratch(Location.of({str(tmp_path)!r}))"
    subprocess.run([sys.executable, "-c", claim], check=True)
    assert len(parent.children()) == 1
    with scratch(parent) as busy:
        with pytest.raises(ZeroDivisionError), scratch(parent) as failing:
            (failing / "text").write_bytes(bytes(1 // 0))
        assert parent.children() == [busy]
    assert parent.children() == []


def test_a_path_with_pattern_characters_is_taken_literally(tmp_path):
    for name in ("a[1]", "a1"):
        Location.of(tmp_path / name / "file").write_bytes(name.encode())
    assert Location.of(tmp_path / "a[1]" / "file").read_bytes() == b"a[1]"
    Location.of(tmp_path / "a[1]").remove()
    assert [folder.name for folder in tmp_path.iterdir()] == ["a1"]


def test_the_three_kinds_of_lakehouse():
    assert Lakehouse.at("main.coding").sql_name("notes") == "`main`.`coding`.`notes`"
    assert Lakehouse.at("s3://bucket/lake/").sql_name("notes") == "delta.`s3://bucket/lake/notes`"
    assert Lakehouse.at("/data/my`lake.v2").sql_name("notes") == "delta.`/data/my``lake.v2/notes`"


def test_a_uri_is_never_taken_for_a_relative_path():
    assert Location.of("file:/data/lake") == Location.of("file:///data/lake") == Location("/data/lake")
    with pytest.raises(MedcodeError, match="neither a path nor a URI"):
        Lakehouse.at("dbfs:/lake")


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "lakehouse.json").write_text('{"format_version": 4}')
    with pytest.raises(MedcodeError, match="table format 4"):
        Lakehouse.at(tmp_path).require()
