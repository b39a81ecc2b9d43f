"""Trains a neural network from shards, in one process or on several ranks."""

import time
from collections.abc import Callable

from medcode_spark.lakehouse.tables import Snapshot, Tables
from medcode_spark.pipelines.embed import ensure_embedding
from medcode_spark.pipelines.network_job import Workbench, check_engine
from medcode_spark.pipelines.trained import TrainingSummary, running
from medcode_spark.pipelines.training_data import TRAINING_TABLES, TrainingData
from medcode_spark.progress import log
from medcode_spark.recipes.kinds import NetworkRecipe
from medcode_spark.registry.lookup import open_registry
from medcode_spark.registry.store import Registry
from medcode_spark.storage import Location, scratch
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.job import Progress
from medcode_spark.training.runs import Run

_SECONDS_BETWEEN_STEP_LINES = 60


def train_network(tables: Tables, chosen: NetworkRecipe, name: str, *, resume: bool) -> TrainingSummary:
    place = tables.lakehouse
    check_engine(tables.spark, chosen)
    registry, described = open_registry(place), chosen.model_dump(mode="json")
    unfinished = Run.latest(place.checkpoints / name, described) if resume else None
    if resume:
        log.info("Resuming the unfinished run" if unfinished else "Nothing to resume: starting a new run")
    snapshot = Snapshot(tables, unfinished.table_versions) if unfinished else tables.snapshot(TRAINING_TABLES)
    data = TrainingData.select(snapshot, chosen)
    embedding, embedded = ensure_embedding(snapshot, chosen)
    if (run := unfinished) is None:
        run_id = registry.start_run(name, data.parameters | {"embedding": embedded.version})
        run = Run.begin(place.checkpoints / name, run_id, described, dict(snapshot.versions))

    with running(registry, run.run_id):
        with scratch(place.scratch) as folder:
            bench = Workbench.export(data, embedding, folder)
            result = bench.fit(chosen, run.checkpoint, reporter(registry, run.run_id, run.checkpoint))
        progress = result.progress
        model = data.save(bench.pack(chosen, result), progress.best["threshold"])
        registry.log_metrics(run.run_id, {f"best_{key}": value for key, value in progress.best.items()})
        version, champion = registry.register(run.run_id, name, model)
    run.discard()
    return TrainingSummary(
        name=name,
        version=version,
        champion=champion,
        kind=chosen.kind,
        digest=model.name,
        path=model.uri,
        run_id=run.run_id,
        embedding=embedded.version,
        labels=len(data.labels.labels),
        train_encounters=data.counts["train"],
        dev_encounters=data.counts["dev"],
        epochs=progress.epoch,
        steps=progress.step,
        best_epoch=progress.best_epoch + 1,
        threshold=progress.best["threshold"],
        metrics={key: value for key, value in progress.best.items() if key.startswith("dev_")},
        synthetic=data.synthetic,
        resumed=unfinished is not None,
    )


def reporter(registry: Registry, run_id: str, checkpoint: Location) -> Callable[[Progress], None]:
    """Logs each finished epoch once, and a step now and then within a long one."""
    logged = len(Checkpoint.read(checkpoint).progress.history) if checkpoint.exists() else 0
    last_line = time.monotonic()

    def report(progress: Progress) -> None:
        nonlocal logged, last_line
        for epoch, metrics in enumerate(progress.history[logged:], logged + 1):
            registry.log_metrics(run_id, metrics, epoch)
            log.info("Epoch %d: loss %.3f, held-out micro-F1 %.3f", epoch, metrics["loss"], metrics["dev_micro_f1"])
            logged, last_line = epoch, time.monotonic()
        if time.monotonic() - last_line > _SECONDS_BETWEEN_STEP_LINES:
            log.info("Epoch %d: step %d", progress.epoch + 1, progress.step)
            last_line = time.monotonic()

    return report
