from itertools import islice

import pytest

from medcode_spark.experiments.hyperband import rungs, search

SPACE = {"filters": range(30, 101), "widest": (8, 10)}


def run(trials, calls, stop=None):
    def train_to(trial, epoch):
        calls.append((trial.number, epoch))
        return trial.choices["filters"] / 100 - 1 / epoch

    return list(islice(search(trials, SPACE, train_to, count=49, epochs=27, seed=0), stop))


def test_rungs():
    assert [rungs(epochs) for epochs in (1, 2, 3, 10, 27)] == [[1], [1, 2], [1, 3], [1, 3, 9, 10], [1, 3, 9, 27]]


def test_most_trials_stop_early_and_the_best_does_not():
    run(trials := [], [])
    assert sum(trial.state == "pruned" for trial in trials) > 25
    assert {len(trial.scores) for trial in trials} == {1, 2, 3, 4}
    assert max(trials, key=lambda trial: trial.choices["filters"]).state == "complete"


@pytest.mark.parametrize("stop", [1, 3, 5, 40])
def test_a_resumed_search_repeats_no_training_and_ends_as_an_unbroken_one(stop):
    run(unbroken := [], expected := [])
    run(trials := [], calls := [], stop)
    run(trials, calls)
    assert (trials, calls) == (unbroken, expected)
