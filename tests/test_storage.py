import socket
import subprocess
import sys
import time

import pytest

from medcode_spark import storage
from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.place import FORMAT_VERSION, Lakehouse
from medcode_spark.storage import Location, scratch

MONTH = 30 * 24 * 3600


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


@pytest.mark.parametrize("seen_from", ["the same host", "another host"])
@pytest.mark.parametrize("store", ["disk", "object store"])
def test_a_job_keeps_its_scratch_and_its_lock_however_long_it_runs(tmp_path, monkeypatch, seen_from, store):
    parent = Location.of(tmp_path if store == "disk" else f"memory://{tmp_path.name}")
    monkeypatch.setattr(storage, "HEARTBEAT_SECONDS", 0.01 if seen_from == "another host" else 600)
    with scratch(parent) as busy:
        (busy / "shard").write_bytes(b"text")
        later = time.time() + MONTH
        monkeypatch.setattr(time, "time", lambda: later)
        if seen_from == "another host":
            monkeypatch.setattr(socket, "gethostname", lambda: "another_host")
            while (busy / "job").read_json() != later:
                time.sleep(0.01)
        with pytest.raises(MedcodeError, match="beside another job"), scratch(parent, alone=True):
            pass
        assert (busy / "shard").read_bytes() == b"text"
    assert not busy.exists()


@pytest.mark.parametrize("heartbeat", [True, False])
@pytest.mark.parametrize(("silence", "swept"), [(3600, False), (MONTH, True)])
def test_a_job_that_died_on_another_host_is_swept_after_a_long_silence(tmp_path, heartbeat, silence, swept):
    last_seen = int(time.time()) - silence
    dead = Location.of(tmp_path / f"{last_seen - MONTH if heartbeat else last_seen}_1_0a1b2c3d_another_host")
    (dead / "job").write_bytes(str(last_seen).encode() if heartbeat else b"")
    with scratch(Location.of(tmp_path)):
        assert dead.exists() != swept


def test_no_job_starts_beside_an_erasure(tmp_path):
    parent = Location.of(tmp_path)
    with scratch(parent, alone=True), pytest.raises(MedcodeError, match="beside another job"), scratch(parent):
        pass


@pytest.mark.parametrize("store", ["disk", "object store"])
def test_a_failed_write_leaves_the_old_file_alone(tmp_path, store):
    file = Location.of(tmp_path if store == "disk" else f"memory://{tmp_path.name}") / "new" / "file"
    with file.writing() as stream:
        stream.write(b"old")
    with pytest.raises(TypeError), file.writing() as stream:
        stream.writelines([b"half", None])
    assert (file.parent.children(), file.read_bytes()) == ([file], b"old")
    if store == "disk":
        assert [(tmp_path / name).stat().st_mode & 0o77 for name in ("new", "new/file")] == [0, 0]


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
    (tmp_path / "lakehouse.json").write_text(f'{{"format_version": {FORMAT_VERSION + 1}}}')
    with pytest.raises(MedcodeError, match=f"table format {FORMAT_VERSION + 1}"):
        Lakehouse.at(tmp_path).require()
