import json
import time

import psutil
import torch

from medcode_spark.storage import Location
from medcode_spark.training import shards
from medcode_spark.training.batches import epoch_batches
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.cluster import petastorm_reader
from medcode_spark.training.cluster.launch import fit_on_cluster
from medcode_spark.training.engine import Engine

READERS = {"horovod": petastorm_reader, "torch": shards}


def on_cluster(spark, job, engine, heartbeats):
    fit_on_cluster(spark, job, engine, Location.of(heartbeats), lambda _: None)
    return Checkpoint.read(job.checkpoint)


def on_one_process(job, engine):
    """One epoch in which each step's batch is the ranks' batches joined."""
    steps, learner = -(-max(shard.rows for shard in job.train) // 4), job.learner(Engine(torch.device("cpu")))
    streams = [
        epoch_batches(
            READERS[engine].read_row_groups(shard.files, 0), steps=steps, batch_size=4, segment=99, seed=0, rank=rank
        )
        for rank, shard in enumerate(job.train)
    ]
    loss = sum(
        learner.step(first + second, number) for number, (first, second) in enumerate(zip(*streams, strict=True))
    )
    return learner, loss / sum(shard.rows for shard in job.train)


def wait_for_ranks(folder, step, alive, ranks=2):
    """The ranks' processes, once training has passed `step`."""
    while alive():
        states = [json.loads(file.read_text()) for file in sorted(folder.glob("**/rank-?"))]
        if len(states) == ranks and (states[0]["progress"] or {"step": 0})["step"] > step:
            return [psutil.Process(state["pid"]) for state in states]
        time.sleep(0.1)
    raise AssertionError("training ended before it could be interrupted")
