import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from medcode_spark.evaluation.tally import Tally
from medcode_spark.records import Code

CODES = [Code("ICD9CM" if index < 20 else "ICD9Proc", str(index)) for index in range(30)]


def example(seed):
    random = np.random.default_rng(seed)
    gold = random.random((40, 30)) < 0.15
    gold[:, 0] |= ~gold.any(1)
    return (1 / (1 + np.exp(2 - 2 * gold - 2 * random.normal(size=gold.shape)))).astype(np.float32), gold


def tally_of(scores, gold, threshold=0.3):
    tally = Tally(CODES, threshold)
    tally.add(scores, [np.flatnonzero(row) for row in gold])
    return tally


@given(st.integers(0, 1000))
def test_metrics_agree_with_scikit_learn(seed):
    scores, gold = example(seed)
    ours, assigned = tally_of(scores, gold).metrics(), scores >= 0.3
    for suffix, columns in {"": slice(None), "_diagnoses": slice(20), "_procedures": slice(20, None)}.items():
        truth, some = gold[:, columns], gold[:, columns].any(1)
        assert ours[f"micro_f1{suffix}"] == pytest.approx(sk.f1_score(truth, assigned[:, columns], average="micro"))
        assert ours[f"map{suffix}"] == pytest.approx(
            sk.label_ranking_average_precision_score(truth[some], scores[some][:, columns])
        )
    present = gold.any(0)
    assert ours["macro_f1"] == pytest.approx(sk.f1_score(gold[:, present], assigned[:, present], average="macro"))
    assert ours["micro_precision"] == pytest.approx(sk.precision_score(gold, assigned, average="micro"))
    assert ours["micro_recall"] == pytest.approx(sk.recall_score(gold, assigned, average="micro"))
    assert ours["micro_f1_at_half"] == pytest.approx(sk.f1_score(gold, scores >= 0.5, average="micro"))
    assert ours["pr_auc"] == pytest.approx(sk.average_precision_score(gold.ravel(), scores.ravel()), abs=1e-3)
    for rank in (5, 8):
        top = np.take_along_axis(gold, np.argsort(-scores)[:, :rank], 1)
        assert ours[f"precision_at_{rank}"] == pytest.approx(top.mean())


@given(st.integers(0, 1000))
def test_the_tuned_threshold_gives_the_best_f1(seed):
    scores, gold = example(seed)
    threshold, f1 = tally_of(scores, gold).best_threshold()
    precision, recall, _ = sk.precision_recall_curve(gold.ravel(), scores.ravel())
    assert f1 == pytest.approx((2 * precision * recall / (precision + recall + 1e-12)).max(), abs=3e-3)
    assert tally_of(scores, gold, threshold).metrics()["micro_f1"] == pytest.approx(f1, abs=3e-3)


def test_parts_add_up_to_the_whole():
    scores, gold = example(0)
    merged = tally_of(scores[:15], gold[:15])
    merged.totals += tally_of(scores[15:], gold[15:]).totals
    assert merged.metrics() == pytest.approx(tally_of(scores, gold).metrics())


def test_a_gold_code_that_the_model_lacks_is_a_miss():
    tally = Tally(CODES[:3])
    tally.add(np.array([[1.0, 0.1]], np.float32), [np.array([0, 2])])
    result = tally.metrics()
    assert [result[name] for name in ("micro_recall", "map", "pr_auc", "macro_f1")] == [0.5] * 4
    assert result["precision_at_5"] == 0.2
    assert "map_procedures" not in result
