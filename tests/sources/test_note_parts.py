import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.errors import InputError
from medcode_spark.sources.note_parts import joined_notes
from medcode_spark.sources.rows import record_batches
from medcode_spark.sources.table import table_source

KEYS = {"note_id": "id", "line": "line", "patient_id": "mrn", "encounter_id": "mrn", "text": "body", "updated_at": "at"}


def join(folder, *rows):
    """A row is (id, line, patient, text), and perhaps its version."""
    table = pd.DataFrame([(*row, "")[:5] for row in rows], columns=["id", "line", "mrn", "body", "at"])
    table.to_csv(folder / "notes.csv", index=False)
    (file,) = table_source({"notes": {"path": str(folder / "notes.csv"), **KEYS}}).files
    staged = [row for batch in record_batches(file) for row in batch.to_pylist()]
    staged.sort(key=lambda row: (row["note_id"], row["part"] or 0))
    return [row["text"] if row["kind"] == "note" else row["kind"] for row in joined_notes(staged)]


@given(st.lists(st.text("ab \n,", max_size=4), max_size=12), st.randoms(), st.sampled_from([0, 1]))
def test_rows_in_any_order_are_joined_with_nothing_added(tmp_path_factory, parts, draw, first):
    rows = [(1, line, 7, part) for line, part in enumerate(["Gout", *parts], first)] + [(2, 1, 8, "Asthma")]
    draw.shuffle(rows)
    expected = ["".join(["Gout", *parts]), *["continuation"] * len(parts), "Asthma"]
    assert join(tmp_path_factory.mktemp("parts"), *rows) == expected


def test_markup_is_converted_once_the_note_is_whole(tmp_path):
    rows = [(1, 1, 7, "<div>No fever</d"), (1, 2, 7, "iv><div>Hypo"), (1, 3, 7, "kalemia</div>")]
    assert join(tmp_path, *rows)[0] == "No fever\nHypokalemia"


def test_null_is_no_part_of_a_note_but_none_is_a_word(tmp_path):
    rows = [(1, 1, 7, "Allergies: "), (1, 2, 7, "NULL"), (1, 3, 7, "None"), (2, 1, 7, "NULL"), (2, 2, 7, "NULL")]
    assert join(tmp_path, *rows)[::3] == ["Allergies: None", None]


def test_repeated_rows_count_once_and_versions_stay_apart(tmp_path):
    old, new = [(1, 1, 7, "No ", "2024-01-01"), (1, 2, 7, "gout", "2024-01-01")], (1, 1, 7, "Gout", "2024-01-02")
    assert join(tmp_path, *old, old[0]) == ["No gout", "duplicate", "continuation"]
    assert join(tmp_path, *old, new) == ["No gout", "continuation", "Gout"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([(1, 1, 7, "Zorblatt"), (1, 2, 8, "b")], "line 2 and notes.csv, line 3 give one note to two patients"),
        ([(1, 1, 7, "Zorblatt"), (1, 1, 7, "b")], "the same `line` of one note but differ"),
        ([(1, 1, 7, "Zorblatt"), (1, 3, 7, "b")], "lacks its `line` 2"),
        ([(1, 2, 7, "Zorblatt")], "lacks its `line` 1"),
    ],
)
def test_rows_that_do_not_make_one_whole_note_are_refused(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        join(tmp_path, *rows)
    assert "Zorblatt" not in str(refusal.value)
