"""The rules of docs/refreshes.md that need no Spark."""

from datetime import UTC, datetime, timedelta

import pytest

from medcode_spark.errors import InputError
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.sources.refresh.patient_ids import final_ids
from medcode_spark.sources.refresh.removals import is_large_removal
from medcode_spark.sources.refresh.replays import ExportHistory, ExportStamp, Signs


def stamp(fingerprint, *, saved=10, ends=10, tables=("notes",), complete=()):
    """`saved` and `ends` are days."""
    start = datetime(2024, 1, 1)
    times = {"modified_at": start.replace(tzinfo=UTC) + timedelta(saved), "ends_at": start + timedelta(ends)}
    return ExportStamp(fingerprint=fingerprint, tables=tables, complete=complete, **times)


@pytest.fixture
def history(tmp_path):
    place = Lakehouse.at(tmp_path)
    for one in (stamp("monday", saved=9, ends=9), stamp("tuesday"), stamp("tuesday", saved=20)):
        ExportHistory.read(place, "ehr").add(one)
    return ExportHistory.read(place, "ehr")


@pytest.mark.parametrize(
    ("export", "signs", "reason"),
    [
        (stamp("monday", saved=30, ends=9), Signs(), "same rows"),
        (stamp("never loaded", saved=8, ends=8), Signs(new=1), "saved before"),
        (stamp("part of monday", saved=30), Signs(reverting=1), "nothing new"),
        (stamp("copied", saved=30, ends=8), Signs(reverting=1, new=1), "latest date"),
        (stamp("copied", saved=30, ends=8, complete=["notes"]), Signs(replacing=2), "latest date"),
    ],
)
def test_an_older_export_is_recognised(history, export, signs, reason):
    assert reason in history.why_older(export, signs)


@pytest.mark.parametrize(
    ("export", "signs"),
    [
        (stamp("tuesday", saved=1), Signs(reverting=1)),
        (stamp("edited back", saved=11, ends=11), Signs(reverting=1, new=1)),
        (stamp("an old note amended", saved=11, ends=2), Signs(new=1, replacing=1)),
        (stamp("the latest note deleted", saved=11, ends=9, complete=["notes"]), Signs(replacing=1)),
        (stamp("saved a minute earlier", saved=9.999), Signs(new=1)),
        (stamp("a slow clock", saved=5, ends=11), Signs(new=1)),
        (stamp("codes alone", saved=1, ends=1, tables=["billed_codes"]), Signs(new=1)),
    ],
    ids=lambda value: getattr(value, "fingerprint", ""),
)
def test_a_repeat_or_a_newer_export_is_not_taken_for_an_older_one(history, export, signs):
    assert history.why_older(export, signs) is None


@pytest.mark.parametrize(
    ("removed", "stored", "large"),
    [(5, 12, False), (6, 12, True), (3, 3, True), (10, 100, False), (11, 100, True), (1001, 1_000_000, True)],
)
def test_which_removals_need_consent(removed, stored, large):
    assert is_large_removal(removed, stored) == large


def test_merges_are_followed_to_the_end_and_a_circle_is_refused():
    assert final_ids({"a": "b", "b": "c", "d": "d", "e": "d"}) == {"a": "c", "b": "c", "e": "d"}
    with pytest.raises(InputError, match="circle"):
        final_ids({"a": "b", "b": "a"})
