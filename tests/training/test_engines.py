import dataclasses
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch

from medcode_spark.errors import MedcodeError
from medcode_spark.evaluation.metrics import MetricAccumulator
from medcode_spark.training import shards
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.cluster.launch import check_cluster
from tests.support.cluster import READERS, on_cluster, on_one_process, wait_for_ranks
from tests.support.models import small_job


@pytest.mark.parametrize("engine", READERS)
@pytest.mark.parametrize(
    ("train_rows", "dev_rows"),
    [
        pytest.param((24, 24), (9, 11), marks=pytest.mark.slow),
        ((30, 5), (20,)),
        pytest.param((7,), (20,), marks=pytest.mark.slow),
    ],
    ids=["even", "uneven", "one row group"],
)
def test_two_ranks_match_one_process_on_the_same_global_batches(spark, tmp_path, engine, train_rows, dev_rows):
    job = small_job(tmp_path, train_rows, dev_rows, ranks=2, dropout=0, max_epochs=1, scale_learning_rate=False)
    result = on_cluster(spark, job, engine, tmp_path / "heartbeats")
    learner, loss = on_one_process(job, engine)
    torch.testing.assert_close(result.groups["weights"], learner.weights(), atol=2e-4, rtol=0)
    dev = [example for shard in job.dev for group in shards.read_row_groups(shard.files) for example in group]
    accumulator = MetricAccumulator(job.codes)
    accumulator.add(learner.scores(dev), [example.labels for example in dev])
    assert result.progress.best["loss"] == pytest.approx(loss, rel=1e-4)
    assert result.progress.best["dev_map"] == pytest.approx(accumulator.metrics()["map"], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("engine", READERS)
@pytest.mark.parametrize("loss", ["kill", "suspend"])
def test_a_lost_rank_is_named_and_a_resumed_run_matches_an_unbroken_one(spark, tmp_path, engine, loss):
    """A suspended rank is what a lost host looks like: its connections stay open and say nothing."""
    job = small_job(tmp_path, (600, 600), (100, 100), ranks=2, batch_size=2, max_epochs=2, checkpoint_steps=20)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(on_cluster, spark, job, engine, tmp_path / "first")
        ranks = wait_for_ranks(tmp_path / "first", 25, lambda: not running.done())
        getattr(ranks[1], loss)()
        try:
            with pytest.raises(MedcodeError, match=r"rank (0, )?1 (died|has been silent).*--resume"):
                running.result(timeout=120)
        finally:
            if ranks[1].is_running():
                ranks[1].kill()
    assert not psutil.wait_procs(ranks[:1], timeout=10)[1] or ranks[0].status() == psutil.STATUS_ZOMBIE
    assert not Checkpoint.read(job.checkpoint).progress.finished
    resumed = on_cluster(spark, job, engine, tmp_path / "second")
    unbroken = on_cluster(
        spark, dataclasses.replace(job, checkpoint=job.checkpoint.parent / "other"), engine, tmp_path / "third"
    )
    assert resumed.progress.best["dev_micro_f1"] == pytest.approx(unbroken.progress.best["dev_micro_f1"], abs=0.02)
    torch.testing.assert_close(resumed.groups["weights"], unbroken.groups["weights"])


@pytest.mark.parametrize("engine", READERS)
def test_more_workers_than_slots_is_refused(spark, engine):
    with pytest.raises(MedcodeError, match="Spark has 2 slots"):
        check_cluster(spark, engine, 3)


def test_without_horovod_the_error_gives_the_command_and_the_other_engine(spark, monkeypatch):
    monkeypatch.setitem(sys.modules, "horovod.torch", None)
    with pytest.raises(MedcodeError, match=r"medcode build-horovod.*--engine torch"):
        check_cluster(spark, "horovod", 2)
