import dataclasses
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.errors import MedcodeError
from medcode_spark.storage import Location
from medcode_spark.training.batches import epoch_batches, with_titles
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.engine import Engine
from medcode_spark.training.loop import fit
from medcode_spark.training.runs import Run
from medcode_spark.training.shards import Example, deal_shards
from tests.support.models import small_job

ENGINE = Engine()  # on a GPU where there is one


def result_of(job):
    fit(job, ENGINE)
    return Checkpoint.read(job.checkpoint)


def test_it_learns_then_stops_early_and_keeps_the_best_epoch(tmp_path):
    result = result_of(small_job(tmp_path, train_rows=(200,), max_epochs=50, patience=2))
    progress = result.progress
    assert progress.best["dev_micro_f1"] > 0.95
    assert progress.epoch == progress.best_epoch + 3
    assert not torch.equal(result.groups["best"]["output"], result.groups["weights"]["output"])
    assert not result.groups["best"]["embedding"][0].any()


def test_max_steps_ends_within_an_epoch(tmp_path):
    progress = result_of(small_job(tmp_path, max_steps=13)).progress
    assert (progress.step, len(progress.history)) == (13, 2)


@pytest.mark.parametrize("killed_at", [5, 10, 11, 27])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, killed_at):
    options = {"train_rows": (21, 19), "checkpoint_steps": 4, "segment_tokens": 20}
    unbroken = result_of(small_job(tmp_path, checkpoint="unbroken", **options))
    job, steps = small_job(tmp_path, **options), []

    def kill(progress):
        if progress.step == killed_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(job, ENGINE, kill)
    fit(job, ENGINE, lambda progress: steps.append(progress.step))
    resumed = Checkpoint.read(job.checkpoint)
    assert steps[0] > killed_at - 4
    for epoch in resumed.progress.history + unbroken.progress.history:
        del epoch["tokens_per_second"]
    assert resumed.progress == unbroken.progress
    torch.testing.assert_close(resumed.groups, unbroken.groups, rtol=0, atol=0)


def test_a_finished_run_goes_on_once_its_limit_is_raised(tmp_path):
    unbroken = result_of(small_job(tmp_path, checkpoint="unbroken", title_examples=2))
    assert result_of(small_job(tmp_path, max_epochs=1, title_examples=2)).progress.finished
    torch.testing.assert_close(result_of(small_job(tmp_path, title_examples=2)).groups, unbroken.groups, rtol=0, atol=0)


@given(st.integers(0, 6), st.integers(0, 100))
def test_titles_go_into_an_example_whole_and_bring_their_labels(count, seed):
    titles = np.array([[20, 21, 22], [0, 0, 0], [30, 0, 0], [40, 41, 0]])
    tokens, labels = with_titles(Example(np.arange(2, 8), np.array([1])), titles, count, np.random.default_rng(seed))
    assert tokens[tokens < 20].tolist() == list(range(2, 8))
    assert len(labels) == 1 + min(count, 3)
    for label, title in {0: "20 21 22", 2: "30", 3: "40 41"}.items():
        assert (title in " ".join(map(str, tokens))) == (label in labels)


def test_shards_and_the_checkpoint_may_be_at_a_storage_uri(tmp_path):
    job, store = small_job(tmp_path), Location.of(f"memory://{tmp_path.name}")
    for file in tmp_path.glob("*/part-*"):
        (store / file.parent.name / file.name).write_bytes(file.read_bytes())
    shards = {role: deal_shards(store / role, 1) for role in ("train", "dev")}
    remote = result_of(dataclasses.replace(job, checkpoint=store / "checkpoint", **shards))
    torch.testing.assert_close(remote.groups, result_of(job).groups, rtol=0, atol=0)


def test_divergence_is_an_error_and_not_a_model(tmp_path):
    job = small_job(tmp_path)
    with pytest.raises(MedcodeError, match="diverged"):
        fit(
            dataclasses.replace(job, learner=partial(job.learner, vectors=job.learner.keywords["vectors"] * np.nan)),
            ENGINE,
        )


def examples(lengths):
    return [Example(np.arange(length), np.array([index])) for index, length in enumerate(lengths)]


@given(st.lists(st.integers(1, 30), max_size=200), st.integers(1, 5), st.integers(0, 3))
def test_an_epoch_has_each_example_once_in_a_fixed_number_of_steps(lengths, size, spare):
    steps, rows = -(-len(lengths) // size) + spare, examples(lengths)
    batches = list(epoch_batches([rows[:7], rows[7:]], steps=steps, batch_size=size, segment=10, seed=1, rank=0))
    seen = [example for batch in batches for example in batch]
    assert len(batches) == steps
    assert sorted(example.labels[0] for example in seen) == list(range(len(lengths)))
    for tokens, (index,) in seen:
        assert tokens.tolist() == list(range(tokens[0], tokens[0] + min(10, lengths[index])))


def test_ranks_hold_about_as_many_tokens_at_each_step():
    tokens = []
    for rank in range(2):
        rows = examples(np.random.default_rng(rank).lognormal(7, 0.6, 1024).astype(int))
        batches = epoch_batches([rows], steps=256, batch_size=4, segment=10_000, seed=0, rank=rank)
        tokens.append([sum(len(example.tokens) for example in batch) for batch in batches])
    assert np.mean(tokens) / np.max(tokens, axis=0).mean() > 0.93


def test_resuming_with_other_settings_is_refused(tmp_path):
    parent = Location.of(tmp_path)
    run = Run.begin(parent, "id", {"filters": 5, "max_epochs": 3}, {"notes": 1})
    assert Run.latest(parent, run.recipe) is None
    run.checkpoint.write_bytes(b"")
    assert Run.latest(parent, {"filters": 5, "max_epochs": 9}) == run
    with pytest.raises(MedcodeError, match="had filters=5"):
        Run.latest(parent, {"filters": 6, "max_epochs": 3})
