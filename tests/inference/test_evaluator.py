from datetime import date

import numpy as np
import pandas as pd
import pytest

from medcode_spark.coders.findings import SparseScored, best_mentions
from medcode_spark.coders.model import Model
from medcode_spark.inference.evaluator import Evaluator
from medcode_spark.lakehouse.cases import as_case
from medcode_spark.manifest import Manifest
from medcode_spark.records import Case, Code, Encounter, Evidence, Note

TEXT = "Hypertension. Heart failure. No pneumonia."
WORDS = {"I10": "Hypertension", "I50.9": "Heart failure", "J18.9": "pneumonia"}


class WordCoder:
    labels = tuple(Code("ICD10CM", code) for code in WORDS)

    def score(self, encounters):
        spans = [(TEXT.index(word), TEXT.index(word) + len(word)) for word in WORDS.values()]
        mentions = [(label, 0.9, Evidence("n", (span,))) for label, span in enumerate(spans)]
        return SparseScored.of([best_mentions(mentions) for _ in encounters], len(WORDS))


@pytest.mark.parametrize(
    ("gold", "guidelines", "precision", "recall"),
    [
        (["I11.0", "I50.9"], True, 1, 1),
        (["I11.0", "I50.9"], False, 1 / 3, 1 / 2),
        (["I10", "I50.9"], True, 1 / 2, 1 / 2),
    ],
    ids=["an added code is right", "without the guidelines", "an added code is wrong"],
)
def test_the_final_set_is_scored_and_the_ranking_is_the_coders_own(gold, guidelines, precision, recall):
    """The guidelines leave out the denied pneumonia, and give I11.0, which is no label, in place of I10."""
    labels, codes = WordCoder.labels, frozenset(Code("ICD10CM", code) for code in gold)
    manifest = Manifest(kind="crf", systems=["ICD10CM"], threshold=0.6, labels=labels, descriptions=[None] * 3)
    lacked = sorted(codes - set(labels))
    evaluator = Evaluator(Model(manifest, WordCoder()), lacked, set(), set(), guidelines=guidelines)
    evaluator.add([Case(Encounter("e", (Note("n", TEXT),)), "p", codes)])
    metrics = evaluator.accumulator.metrics()
    for found in (metrics, evaluator.task.metrics()["all"]):
        assert (found["micro_precision"], found["micro_recall"]) == pytest.approx((precision, recall))
    assert np.nanmean(evaluator.bootstrap.metrics()["micro_f1"]) == pytest.approx(metrics["micro_f1"])
    assert metrics["precision_at_5"] == len(codes & set(labels)) / 5


def test_a_case_has_its_encounters_facts():
    facts = {"discharged_on": date(2025, 1, 2), "age": np.nan, "sex": "F", "encounter_class": None}
    (row,) = pd.DataFrame([{"encounter_id": "e", "patient_id": "p", **facts}]).itertuples()
    assert as_case(row).encounter == Encounter("e", (), date(2025, 1, 2), None, "F", None)
