"""Runs the training loop on exported shards, in this process or on the ranks of a cluster."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pyspark.sql import SparkSession

from medcode_spark.manifest import ModelParts
from medcode_spark.progress import log
from medcode_spark.storage import Location, scratch
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.cluster.launch import check_cluster, fit_on_cluster
from medcode_spark.training.datasets.export import Encode
from medcode_spark.training.datasets.sharded import TrainingDataset
from medcode_spark.training.engine import Engine
from medcode_spark.training.job import Progress, TrainingJob
from medcode_spark.training.learner import Learner
from medcode_spark.training.loop import fit
from medcode_spark.training.protocol import RunContext, Trained
from medcode_spark.training.recipe import NetworkRecipe
from medcode_spark.training.settings import LoopSettings
from medcode_spark.training.shards import Shard

_SECONDS_BETWEEN_STEP_LINES = 60


def check_engine(spark: SparkSession, recipe: NetworkRecipe) -> None:
    if engine := _engine(recipe):
        check_cluster(spark, engine, recipe.workers)


@dataclass(frozen=True, repr=False)
class ExportedShards:
    """Any number of networks can be trained on them."""

    data: TrainingDataset
    train: Sequence[Shard]
    dev: Sequence[Shard]

    @classmethod
    def of(cls, data: TrainingDataset, encode: Encode, folder: Location, ranks: int) -> "ExportedShards":
        return cls(data, *data.export(encode, folder / "shards", ranks))

    def fit(self, recipe: NetworkRecipe, learner: Callable[[Engine], Learner], run: RunContext) -> Checkpoint:
        """Goes on from the run's checkpoint, if there is one."""
        settings, report = recipe.part(LoopSettings), _reporter(run)
        job = TrainingJob(settings, learner, self.data.codes, self.train, self.dev, run.checkpoint)
        if engine := _engine(recipe):
            with scratch(run.scratch / "ranks") as heartbeats:
                fit_on_cluster(self.data.snapshot.tables.spark, job, engine, heartbeats, report)
        else:
            fit(job, Engine(), report)
        result = Checkpoint.read(run.checkpoint)
        report(result.progress)
        return result

    def trained(self, parts: ModelParts, progress: Progress, requirements: tuple[str, ...] = ()) -> Trained:
        return Trained(
            self.data.manifest(parts[0], progress.best["threshold"], requirements),
            parts[1],
            {key: value for key, value in progress.best.items() if key.startswith("dev_")},
            epochs=progress.epoch,
            steps=progress.step,
            best_epoch=progress.best_epoch + 1,
        )


def _engine(recipe: NetworkRecipe) -> str | None:
    return recipe.engine or ("horovod" if recipe.workers > 1 else None)


def _reporter(run: RunContext) -> Callable[[Progress], None]:
    """Logs each finished epoch once, and a step now and then within a long one."""
    logged = len(Checkpoint.read(run.checkpoint).progress.history) if run.checkpoint.exists() else 0
    last_line = time.monotonic()

    def report(progress: Progress) -> None:
        nonlocal logged, last_line
        for epoch, metrics in enumerate(progress.history[logged:], logged + 1):
            run.log_metrics(metrics, epoch)
            log.info("Epoch %d: loss %.3f, held-out micro-F1 %.3f", epoch, metrics["loss"], metrics["dev_micro_f1"])
            logged, last_line = epoch, time.monotonic()
        if time.monotonic() - last_line > _SECONDS_BETWEEN_STEP_LINES:
            log.info("Epoch %d: step %d", progress.epoch + 1, progress.step)
            last_line = time.monotonic()

    return report
