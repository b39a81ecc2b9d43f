import json

import numpy as np
import pytest

from medcode_spark.coders.findings import SparseScored, best_mentions
from medcode_spark.coders.model import Model
from medcode_spark.inference.worker import Options, code_batch
from medcode_spark.manifest import Manifest
from medcode_spark.records import Code, Encounter, Evidence, Note

LABELS = [Code("ICD10CM", code) for code in ("H35", "H35.61", "H35.62", "R50", "R50.9")]
ENCOUNTER = Encounter("e", (Note("n", "retinal haemorrhage"),))


def model_that_scores(scores):
    class Fixed:
        def score(self, encounters):
            found = best_mentions((label, score, Evidence("n", ((0, label + 1),))) for label, score in scores.items())
            return SparseScored.of([found] * len(encounters), len(LABELS))

    titles = [code.code for code in LABELS]
    manifest = Manifest(
        kind="linker", systems=["ICD10CM"], threshold=0.4, settings={}, labels=LABELS, descriptions=titles, parents=True
    )
    return Model(manifest, Fixed())


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ({1: 0.3, 2: 0.35, 4: 0.9}, ["R50.9", "H35.62", "H35 parent", "H35.61"]),
        ({0: 0.1, 1: 0.3, 2: 0.2}, ["H35.61", "H35 parent", "H35.62"]),
        ({1: 0.3, 2: 0.6}, ["H35.62", "H35.61"]),
        ({1: 0.2, 2: 0.1}, ["H35.61", "H35.62"]),
        ({}, []),
    ],
)
def test_a_category_is_given_only_where_it_is_likely_and_none_of_its_codes_is(scores, expected):
    (found,) = model_that_scores(scores).suggest([ENCOUNTER])
    assert [" ".join([one.code, *one.flags[:1]]) for one in found] == expected


def test_a_parent_has_its_best_codes_score_and_evidence_and_is_stored_with_its_flag():
    model = model_that_scores({1: 0.3, 2: 0.35})
    ((best, parent),) = model.suggest([ENCOUNTER], top=2)
    assert parent == best._replace(code="H35", description="H35", flags=("parent", "not_billable"))
    assert (parent.assigned, parent.score) == (False, np.float32(0.35))
    stored = json.loads(code_batch(model, [ENCOUNTER], Options(0.01))[0].flags)
    assert stored == [{"system": "ICD10CM", "code": "H35", "flag": flag} for flag in parent.flags]
