import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from medcode_spark.evaluation.bootstrap import Bootstrap, interval
from medcode_spark.evaluation.calibration import Calibration
from medcode_spark.evaluation.metrics import MetricAccumulator
from medcode_spark.records import Code

CODES = [Code("ICD9CM" if index < 20 else "ICD9Proc", str(index)) for index in range(30)]


def example(seed):
    random = np.random.default_rng(seed)
    gold = random.random((40, 30)) < 0.15
    gold[:, 0] |= ~gold.any(1)
    return (1 / (1 + np.exp(2 - 2 * gold - 2 * random.normal(size=gold.shape)))).astype(np.float32), gold


def tally_of(scores, gold, threshold=0.3):
    accumulator = MetricAccumulator(CODES, threshold)
    accumulator.add(scores, [np.flatnonzero(row) for row in gold])
    return accumulator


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
    precision, recall, f1, _ = sk.precision_recall_fscore_support(
        gold[:, present], scores[:, present] >= 0.5, average="macro", zero_division=0
    )
    assert ours["macro_f1_at_half"] == pytest.approx(f1)
    assert ours["f1_of_macro_means_at_half"] == pytest.approx(2 * precision * recall / (precision + recall))
    assert ours["micro_precision"] == pytest.approx(sk.precision_score(gold, assigned, average="micro"))
    assert ours["micro_recall"] == pytest.approx(sk.recall_score(gold, assigned, average="micro"))
    assert ours["micro_f1_at_half"] == pytest.approx(sk.f1_score(gold, scores >= 0.5, average="micro"))
    binned = np.floor((np.log(scores / (1 - scores)) + 20) * 1024)
    assert ours["pr_auc"] == pytest.approx(sk.average_precision_score(gold.ravel(), binned.ravel()))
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


def test_the_curve_lies_on_scikit_learns():
    scores, gold = example(0)
    precision, recall, _ = sk.precision_recall_curve(gold.ravel(), scores.ravel())
    points = np.transpose(tally_of(scores, gold).curve())
    assert points[-1, 0] == 1
    assert abs(points[:, None] - np.transpose([recall, precision])).sum(2).min(1).max() < 0.01


def resampled(scores, gold, patients):
    bootstrap = Bootstrap()
    bootstrap.add(patients, MetricAccumulator(CODES, 0.3).add(scores, [np.flatnonzero(row) for row in gold]))
    return bootstrap.metrics()


def test_intervals_surround_the_figure_and_have_the_width_of_a_plain_bootstrap():
    scores, gold = example(0)
    metrics, ours = tally_of(scores, gold).metrics(), resampled(scores, gold, list(map(str, range(40))))
    for name, values in ours.items():
        low, high = interval(values)
        assert low < metrics[name] < high
        assert values.mean() == pytest.approx(metrics[name], abs=0.005)
    draws = np.random.default_rng(0).integers(40, size=(2000, 40))
    right, total = ((scores >= 0.3) & gold).sum(1), (scores >= 0.3).sum(1) + gold.sum(1)
    assert interval(ours["micro_f1"]) == pytest.approx(
        interval(2 * right[draws].sum(1) / total[draws].sum(1)), abs=0.01
    )


def test_a_patients_repeated_stays_do_not_narrow_an_interval():
    scores, gold = example(0)
    patients = list(map(str, range(40)))
    once, often = (
        resampled(scores, gold, patients),
        resampled(np.tile(scores, (9, 1)), np.tile(gold, (9, 1)), patients * 9),
    )
    assert interval(often["micro_f1"]) == pytest.approx(interval(once["micro_f1"]))


def test_calibration_tells_honest_scores_from_boastful_ones_by_length():
    random, calibration = np.random.default_rng(0), Calibration([100])
    scores = random.random((400, 50))
    gold = random.random(scores.shape) < scores * np.repeat([1, 0.5], 200)[:, None]
    calibration.add([100] * 200 + [101] * 200, scores, [np.flatnonzero(row) for row in gold])
    errors = {name: bins.error for name, bins in calibration.by_length().items()}
    assert errors == pytest.approx({"all": 0.125, "0 to 100": 0, "101 or more": 0.25}, abs=0.015)


def test_parts_add_up_to_the_whole():
    scores, gold = example(0)
    merged = tally_of(scores[:15], gold[:15])
    merged.totals += tally_of(scores[15:], gold[15:]).totals
    assert merged.metrics() == pytest.approx(tally_of(scores, gold).metrics())


def test_a_gold_code_that_the_model_lacks_is_a_miss():
    accumulator = MetricAccumulator(CODES[:3])
    accumulator.add(np.array([[1.0, 0.1]], np.float32), [np.array([0, 2])])
    result = accumulator.metrics()
    assert [result[name] for name in ("micro_recall", "map", "pr_auc", "macro_f1")] == [0.5] * 4
    assert result["precision_at_5"] == 0.2
    assert "map_procedures" not in result
