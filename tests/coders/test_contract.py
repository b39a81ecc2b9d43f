"""What every coder promises. A new kind adds its line to `MAKERS`."""

import json
from functools import partial
from itertools import chain

import numpy as np
import pytest

from medcode_spark.coders.families import FAMILIES
from medcode_spark.coders.model import Model
from medcode_spark.errors import InputError
from medcode_spark.manifest import copy_model
from medcode_spark.records import MAX_ENCOUNTER_CHARS, Encounter, Note
from medcode_spark.registry.lookup import resolve_model
from medcode_spark.storage import Location
from tests.support.clinic import save_fitted
from tests.support.models import DEVICE, save_random_leam, save_random_mvc, save_random_svm
from tests.support.plm_icd import save_random_plm_icd

MAKERS = {
    "mvc": save_random_mvc,
    "mvc-softmax": partial(save_random_mvc, attention="softmax"),
    "caml": partial(save_random_mvc, attention="softmax", filter_bias=True, kernel_sizes=(4,), length_term=False),
    "builtin": lambda _: resolve_model("builtin:icd10", None)[1],
    "leam": save_random_leam,
    "svm": save_random_svm,
    "plm-icd": save_random_plm_icd,
    **{kind: partial(save_fitted, kind) for kind in ("crf", "bert", "linker", "linker-untrained", "ensemble")},
}
TEXTS = [
    ("Fever and cough. No renal failure.", "😀 Type 2 diabetes,\r\nneumonía."),
    ("cough",),
    ("", "the renal failure and the fever " * 40),
]
ENCOUNTERS = [
    Encounter(str(number), tuple(Note(f"{number}-{index}", text) for index, text in enumerate(texts)))
    for number, texts in enumerate(TEXTS)
]


@pytest.fixture(params=MAKERS)
def folder(request, tmp_path):
    return MAKERS[request.param](tmp_path)


def dense(coder, encounters):
    scores = coder.score(encounters).scores
    return scores if isinstance(scores, np.ndarray) else scores.toarray()


def test_every_kind_is_covered():
    assert FAMILIES.keys() - {"auto"} <= MAKERS.keys()


def test_evidence_slices_to_whole_words_of_its_note(folder):
    passages = 0
    for encounter, suggestions in zip(ENCOUNTERS, Model.load(folder).suggest(ENCOUNTERS, min_score=0), strict=True):
        texts = {note.note_id: note.text for note in encounter.notes}
        assert [found.score for found in suggestions] == sorted((found.score for found in suggestions), reverse=True)
        for note_id, spans in (passage for found in suggestions for passage in found.evidence):
            for start, end in spans:
                text = f" {texts[note_id]} "
                assert [text[at].isalnum() for at in (start, start + 1, end, end + 1)] == [False, True, True, False]
                passages += 1
    assert passages > 5


@pytest.mark.parametrize("bulk", [False, True])
def test_a_score_does_not_depend_on_its_neighbours(folder, bulk):
    coder = Model.load(folder, bulk=bulk).coder
    alone = np.vstack([dense(coder, [encounter]) for encounter in ENCOUNTERS])
    np.testing.assert_array_equal(dense(coder, ENCOUNTERS * 11), np.tile(alone, (11, 1)))


def test_a_copy_and_the_bulk_form_agree_with_the_original(folder, tmp_path):
    copy = Model.load(copy_model(folder, Location.of(tmp_path / "elsewhere")), bulk=True)
    original = Model.load(folder)
    assert copy.manifest == original.manifest
    np.testing.assert_allclose(dense(copy.coder, ENCOUNTERS), dense(original.coder, ENCOUNTERS), atol=1e-5)


def test_a_torch_device_gives_the_same_codes_and_evidence(folder):
    plain, on_device = (Model.load(folder, device=device).suggest(ENCOUNTERS[:2]) for device in (None, DEVICE))
    for expected, found in zip(chain(*plain), chain(*on_device), strict=True):
        assert found._replace(score=pytest.approx(found.score, abs=1e-5)) == expected


def test_empty_and_huge_inputs(folder):
    model = Model.load(folder)
    empty = [Encounter("a", ()), Encounter("b", (Note("n", " .\n"),))]
    assert model.suggest([]) == []
    assert model.suggest(empty, min_score=0) == [[], []]
    repeats = 60_000 if model.manifest.kind in ("mvc", "leam", "svm") else 3_000  # many blocks, of either size
    (found,) = model.suggest([Encounter("c", (Note("n", "fever and cough " * repeats),))], min_score=0, top=2)
    assert [0 <= code.score <= 1 for code in found] == [True, True]
    with pytest.raises(InputError, match="the limit is 10,000,000"):
        model.suggest([Encounter("d", (Note("n", "a" * (MAX_ENCOUNTER_CHARS + 1)),))])


def test_spark_equals_local(spark, folder):
    from medcode_spark.inference.udfs import with_suggestions
    from medcode_spark.inference.worker import Options

    inputs = [
        (one.encounter_id, *map(list, zip(*((n.note_id, n.text) for n in one.notes), strict=True)))
        for one in ENCOUNTERS
    ]
    frame = spark.createDataFrame(inputs, "encounter_id string, note_ids array<string>, texts array<string>")
    results = sorted(with_suggestions(frame, folder, Options(0.2)).collect())
    for row, local in zip(results, Model.load(folder, bulk=True).suggest(ENCOUNTERS, min_score=0.2), strict=True):
        stored = [code.asDict() | {"evidence": json.loads(code.evidence)} for code in row.suggestions]
        expected = json.loads(json.dumps([code.as_dict() for code in local]))
        assert stored == [{key: code[key] for key in stored[0]} for code in expected]
