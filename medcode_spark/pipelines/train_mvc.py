"""Trains MVC-LDA from shards, in one process or on several ranks."""

import time
from collections.abc import Callable

from medcode_spark.cluster.launch import check_cluster, fit_on_cluster
from medcode_spark.coders import mvc
from medcode_spark.coders.manifest import Manifest, save_model
from medcode_spark.lakehouse.tables import Snapshot, Tables
from medcode_spark.models.mvc_settings import MvcSettings
from medcode_spark.pipelines.embed import ensure_embedding
from medcode_spark.pipelines.models import open_registry
from medcode_spark.pipelines.trained import TrainingSummary, running
from medcode_spark.pipelines.training_data import TRAINING_TABLES, TrainingData
from medcode_spark.progress import log
from medcode_spark.recipes.kinds import MvcRecipe
from medcode_spark.registry.store import Registry
from medcode_spark.storage import Location, scratch
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.embedding import Embedding
from medcode_spark.training.engine import Engine
from medcode_spark.training.job import Progress
from medcode_spark.training.loop import fit
from medcode_spark.training.runs import Run

_SECONDS_BETWEEN_STEP_LINES = 60


def train_mvc(tables: Tables, chosen: MvcRecipe, name: str, *, resume: bool) -> TrainingSummary:
    spark, place = tables.spark, tables.lakehouse
    engine = chosen.engine or ("horovod" if chosen.workers > 1 else None)
    if engine:
        check_cluster(spark, engine, chosen.workers)
    registry, described = open_registry(place), chosen.model_dump(mode="json")
    unfinished = Run.latest(place.checkpoints / name, described) if resume else None
    if resume:
        log.info("Resuming the unfinished run" if unfinished else "Nothing to resume: starting a new run")
    snapshot = Snapshot(tables, unfinished.table_versions) if unfinished else tables.snapshot(TRAINING_TABLES)
    data = TrainingData.select(snapshot, chosen)
    embedding, embedded = ensure_embedding(snapshot, chosen)
    if (run := unfinished) is None:
        parameters = described | {f"table_version.{table}": number for table, number in snapshot.versions.items()}
        parameters |= {"embedding": embedded.version, "synthetic": data.synthetic}
        run = Run.begin(
            place.checkpoints / name, registry.start_run(name, parameters), described, dict(snapshot.versions)
        )

    with running(registry, run.run_id):
        with scratch(place.scratch) as folder:
            job, longest = data.export(embedding, folder / "shards", run.checkpoint)
            report = _reporter(registry, run)
            if engine:
                fit_on_cluster(spark, job, engine, folder / "ranks", report)
            else:
                fit(job, Engine(), report)
        result = Checkpoint.read(run.checkpoint)
        progress = result.progress
        report(progress)
        model = _save(place.models, data, embedding, result, longest)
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


def _reporter(registry: Registry, run: Run) -> Callable[[Progress], None]:
    """Logs each finished epoch once, and a step now and then within a long one."""
    logged = len(Checkpoint.read(run.checkpoint).progress.history) if run.checkpoint.exists() else 0
    last_line = time.monotonic()

    def report(progress: Progress) -> None:
        nonlocal logged, last_line
        for epoch, metrics in enumerate(progress.history[logged:], logged + 1):
            registry.log_metrics(run.run_id, metrics, epoch)
            log.info("Epoch %d: loss %.3f, held-out micro-F1 %.3f", epoch, metrics["loss"], metrics["dev_micro_f1"])
            logged, last_line = epoch, time.monotonic()
        if time.monotonic() - last_line > _SECONDS_BETWEEN_STEP_LINES:
            log.info("Epoch %d: step %d", progress.epoch + 1, progress.step)
            last_line = time.monotonic()

    return report


def _save(models: Location, data: TrainingData, embedding: Embedding, result: Checkpoint, longest: int) -> Location:
    recipe = data.recipe
    weights = {name: tensor.numpy() for name, tensor in result.groups["best"].items()}
    settings, files = mvc.pack(recipe.part(MvcSettings), embedding.vocabulary, weights, longest)
    manifest = Manifest(
        kind=recipe.kind,
        systems=data.labels.systems,
        categories=recipe.categories,
        threshold=result.progress.best["threshold"],
        settings=settings,
        recipe=recipe.model_dump(mode="json"),
        splits=recipe.splits,
        table_versions=dict(data.snapshot.versions),
        synthetic=data.synthetic,
        labels=data.labels.labels,
        descriptions=data.labels.titles,
    )
    return save_model(models, manifest, files)
