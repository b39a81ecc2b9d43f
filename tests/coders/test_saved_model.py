import json
from pathlib import Path

import numpy as np
import pytest

from medcode_spark.coders.model import Model
from medcode_spark.coders.mvc.shared_arrays import shared_array
from medcode_spark.errors import ModelError
from medcode_spark.records import Encounter, Note
from tests.support.models import save_random_mvc


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("weights.safetensors", lambda data: data[:-4], "weights.safetensors is missing or damaged"),
        ("manifest.json", lambda data: data[:-4], "damaged or was edited"),
        ("manifest.json", lambda data: data.replace(b"400.9", b"999.9"), "damaged or was edited"),
        ("manifest.json", lambda data: json.dumps(json.loads(data) | {"format_version": 2}).encode(), "format 2"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, name, damage, message):
    folder = save_random_mvc(tmp_path)
    file = Path(folder.uri, name)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ModelError, match=message):
        Model.load(folder)


def test_weights_that_are_not_numbers_fail_on_load(tmp_path):
    with pytest.raises(ModelError, match="not numbers"):
        Model.load(save_random_mvc(tmp_path, change=lambda weights: weights["bias"].fill(np.nan)))


def test_no_repr_shows_note_text(tmp_path):
    model, encounter = Model.load(save_random_mvc(tmp_path)), Encounter("1", (Note("n", "renal fever"),))
    assert "renal" not in repr(
        [model, model.coder, encounter, model.coder.score([encounter]), model.suggest([encounter])]
    )


def test_shared_arrays_are_built_once_and_old_ones_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    first = shared_array("a", "table", (2, 2), [np.ones((1, 2)), np.zeros((1, 2))])
    assert shared_array("a", "table", (2, 2), []).tolist() == [[1, 1], [0, 0]]
    for digest in "bcde":
        shared_array(digest, "table", (1, 1), [np.ones((1, 1))])
    assert len(list(tmp_path.rglob("*.float32"))) == 3
    assert first.sum() == 2
