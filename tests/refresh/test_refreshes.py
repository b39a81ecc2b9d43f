"""Each test starts from one lakehouse, in which the source `ehr` has loaded Monday's export."""

import shutil
import time

import pytest

from medcode_spark import commands
from medcode_spark.errors import InputError
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.lakehouse.tables import Tables
from tests.support.lakehouse import commits
from tests.support.models import save_random_mvc
from tests.support.privacy import holders
from tests.support.refreshes import Lake, Note

NOTES = [Note(str(number), f"s{number // 2}", f"mrn{number // 4}x", f"Text {number}.") for number in range(12)]
CODES = [("s0", "I10"), ("s1", "J18.9")]
MONDAY = {"notes": NOTES, "billed_codes": CODES}
TEXTS = {note.note_id: note.text for note in NOTES}


@pytest.fixture(scope="module")
def monday(spark, tmp_path_factory):
    lake = Lake(spark, tmp_path_factory.mktemp("monday"))
    lake.ingest("ehr", **MONDAY)
    return lake.path


@pytest.fixture
def lake(spark, monday, tmp_path):
    shutil.copytree(monday, tmp_path / "lake")
    return Lake(spark, tmp_path)


@pytest.mark.parametrize(
    ("source", "export", "cause"),
    [
        ("ehr", {"notes": [NOTES[0]._replace(text="NULL")]}, "empty in every row"),
        ("ehr", {"billed_codes": [("s0", "NULL"), ("s1", "NULL")]}, "empty in every row"),
        ("ehr", {"notes": NOTES[:6], "complete": True}, "6 of the 12 notes .* --allow-removals"),
        ("radiology", {"notes": [NOTES[0]._replace(text="A film.")]}, "ehr has that note's id .* `id_prefix`"),
        ("radiology", {"notes": [Note("r", "s0", "other", "A film.")]}, "ehr has that encounter's id .* `id_prefix`"),
    ],
)
def test_an_export_that_would_lose_data_is_refused(lake, source, export, cause):
    before = commits(lake.path)
    with pytest.raises(InputError, match=cause):
        lake.ingest(source, **export)
    assert commits(lake.path) == before


def test_a_null_among_good_rows_neither_overwrites_nor_clears(lake):
    notes = [NOTES[0]._replace(text="NULL"), NOTES[1]._replace(text=""), NOTES[2]]
    before = commits(lake.path)
    assert lake.ingest("ehr", notes=notes, billed_codes=[("s0", "NULL"), CODES[1]]).kept_despite_blanks == 3
    assert commits(lake.path) == before


@pytest.mark.slow
def test_a_replay_undoes_nothing_unless_the_user_asks(lake):
    tuesday = [NOTES[0]._replace(text="Amended."), NOTES[1]._replace(state="deleted")]
    lake.ingest("ehr", notes=tuesday, billed_codes=[("s0", "R05.9")])
    before = commits(lake.path)
    summary = lake.ingest("ehr", notes=NOTES[::-1], billed_codes=CODES)
    assert (summary.held_back, "same rows" in summary.older_because, commits(lake.path)) == (3, True, before)
    lake.ingest("ehr", **MONDAY, allow_older=True)
    assert (lake.texts(), lake.codes()) == (TEXTS, CODES)


@pytest.mark.slow
def test_an_older_export_that_was_never_loaded_only_adds(lake):
    lake.ingest("ehr", notes=[Note("gone", "s0", "mrn0x", "", state="deleted")])
    sunday = [Note(name, "s0", "first-mrn", "A draft.") for name in ("0", "gone", "new")]
    lake.ingest("ehr", notes=sunday, billed_codes=[("s0", "R05.9")], saved_at=time.time() - 86400)
    assert (lake.texts(), lake.codes()) == (TEXTS | {"new": "A draft."}, CODES)
    patients = "SELECT patient_id FROM notes WHERE encounter_id = 's0' UNION SELECT patient_id FROM encounters"
    assert ("first-mrn",) not in lake.rows(patients)


@pytest.mark.slow
def test_updated_at_decides_for_each_note(lake):
    def version(number, text, day, state="signed"):
        return NOTES[number]._replace(text=text, updated_at=f"2024-01-0{day}", state=state)

    summary = lake.ingest("ehr", notes=[version(0, "A", 1), version(0, "B", 3), version(1, "", 3, "deleted")])
    assert summary.files["notes.csv"] == {"rows": 3, "loaded": 1, "earlier_version": 1, "marked_as_error": 1}
    summary = lake.ingest("ehr", notes=[version(0, "Late.", 2), version(1, "Late.", 2), version(2, "New.", 4)])
    assert (summary.held_back, [lake.texts().get(one) for one in "012"]) == (2, ["B", None, "New."])
    lake.ingest("ehr", notes=[version(0, TEXTS["0"], 5), version(1, TEXTS["1"], 5)], saved_at=time.time() - 86400)
    assert lake.texts() == TEXTS | {"2": "New."}


@pytest.mark.slow
def test_a_prefix_keeps_ids_apart_and_a_source_removes_only_its_own(lake):
    lake.ingest("clinic", notes=[Note("0", "s0", "mrn0x", "Elsewhere.")], id_prefix="c-")
    lake.ingest(
        "radiology",
        notes=[NOTES[0]._replace(text="A film.")],
        billed_codes=[("s0", "I10")],
        id_prefix={"note_id": "r-"},
    )
    lake.ingest("lab", notes=[NOTES[2], NOTES[3]._replace(state="deleted")])
    lake.ingest("ehr", notes=NOTES[2:4], billed_codes=CODES[1:], complete=True, allow_removals=True)
    assert lake.rows("SELECT note_id, encounter_id, patient_id, source FROM notes") == [
        ("2", "s1", "mrn0x", "ehr"),
        ("3", "s1", "mrn0x", "ehr"),
        ("c-0", "c-s0", "c-mrn0x", "clinic"),
        ("r-0", "s0", "mrn0x", "radiology"),
    ]
    assert lake.rows("SELECT code, source FROM billed_codes") == [("I10", "radiology"), ("J18.9", "ehr")]


@pytest.mark.slow
def test_a_merges_table_moves_every_stay_and_erasure_finds_the_old_ids_models(spark, lake):
    model = save_random_mvc(lake.path / "models")
    Tables(spark, Lakehouse.at(lake.path)).append_row(
        "training_patients", {"model_digest": model.name, "patient_id": "mrn0x"}
    )
    splits = lake.rows("SELECT encounter_id, split FROM encounters")
    lake.ingest("registry", merges=[("mrn0x", "mrn1x"), ("mrn1x", "survivor")])
    lake.ingest("radiology", notes=[Note("r", "s0", "mrn0x", "A film.")])
    assert lake.rows("SELECT patient_id, count(*) FROM notes GROUP BY 1") == [("mrn2x", 4), ("survivor", 9)]
    assert lake.rows("SELECT encounter_id, split FROM encounters") == splits
    erasure = commands.erase(spark, lake.path, "survivor")
    assert (erasure.patient_ids, erasure.models) == (["mrn0x", "mrn1x", "survivor"], [model.uri])
    assert [holders(lake.path, word) for word in erasure.patient_ids] == [[], [], []]


@pytest.mark.slow
def test_a_stay_that_moves_between_two_people_does_not_make_them_one(spark, lake):
    lake.ingest("ehr", encounters=[("s0", "mrn1x")])
    erasure = commands.erase(spark, lake.path, "mrn0x")
    assert (erasure.patient_ids, erasure.related_ids) == (["mrn0x"], ["mrn1x"])
    assert lake.rows("SELECT note_id, patient_id FROM notes WHERE encounter_id < 's2'") == [
        ("0", "mrn1x"),
        ("1", "mrn1x"),
    ]
    summary = lake.ingest("ehr", notes=[Note("2", "s1", "mrn2x", "Back again.")])
    assert (summary.linked_to_erased, summary.files["notes.csv"]["erased"]) == (["mrn2x"], 1)
    lake.ingest("ehr", notes=[Note("new", "s9", "mrn0x", "Readmitted.")], billed_codes=[("s9", "I10")])
    assert lake.codes() == CODES[:1]
    with pytest.raises(InputError, match="erased patient's stay"):
        lake.ingest("clinic", notes=[Note("c", "s1", "stranger", "Someone else.")])
