"""Tokens a second for one and two single-threaded ranks on each engine, and the gradient bytes of a step."""

import statistics
from pathlib import Path

import numpy as np

from benchmarks import paper_size
from medcode_spark.lakehouse.session import get_session
from medcode_spark.storage import Location
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.cluster.launch import fit_on_cluster

_STEPS_AN_EPOCH = 100


def run(work: Path) -> dict[str, object]:
    results: dict[str, object] = {}
    for engine in ("horovod", "torch"):
        one, two = (_tokens_per_second(work / f"{engine}-{ranks}", engine, ranks) for ranks in (1, 2))
        results[engine] = {"one_rank": one, "two_ranks": two, "speed_up": two / one}
    return results | {"gradient_mb": _gradient_megabytes()}


def _tokens_per_second(work: Path, engine: str, ranks: int) -> float:
    job = paper_size.training_job(work, ranks, _STEPS_AN_EPOCH)
    fit_on_cluster(get_session(), job, engine, Location.of(work / "heartbeats"), lambda _: None)
    return statistics.median(epoch["tokens_per_second"] for epoch in Checkpoint.read(job.checkpoint).progress.history)


def _gradient_megabytes() -> dict[str, float]:
    weights = paper_size.weights()
    sizes = {"whole_embedding": weights["embedding"].nbytes}
    sizes["network"] = sum(tensor.nbytes for name, tensor in weights.items() if name != "embedding")
    for ranks in (1, 2, 8, 32):
        rows = len(np.unique(paper_size.token_ids(4 * ranks, 1500)))
        sizes[f"embedding_rows_at_{ranks}_ranks"] = 4 * (rows * paper_size.DIMENSIONS + paper_size.WORDS)
    return {name: size / 1e6 for name, size in sizes.items()}
