"""The life cycle of a training run, the same for every family: select, start, train, save, register, summarise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pyspark.sql import SparkSession

from medcode_spark.coders.families import family_of
from medcode_spark.coders.recipes import RecipeLike, load_recipe
from medcode_spark.coders.site_practice import rules_to_turn_off
from medcode_spark.defaults import RECIPE
from medcode_spark.lakehouse.lineage import record_patients
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Snapshot, Tables
from medcode_spark.manifest import Manifest, save_model
from medcode_spark.progress import log
from medcode_spark.registry.lookup import open_registry
from medcode_spark.registry.store import check_name
from medcode_spark.storage import scratch
from medcode_spark.text.out_of_vocabulary import profile_of, profile_of_titles
from medcode_spark.training.protocol import TRAINING_TABLES, Dataset, RunContext, Trained
from medcode_spark.training.recipe import Recipe
from medcode_spark.training.runs import Run, run_parameters


@dataclass(frozen=True, kw_only=True)
class TrainingSummary:
    name: str
    version: int
    champion: bool
    kind: str
    digest: str
    path: str
    run_id: str
    labels: int
    train_encounters: int
    threshold: float
    metrics: dict[str, float]
    """`dev_` ones are on the held-out encounters that chose the epoch and the threshold. `cv_` ones are
    cross-validated within the training encounters."""
    synthetic: bool
    curves: dict[str, list[float]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    rules_off: tuple[str, ...] = ()
    """The guideline rules that the training labels do not follow."""
    reason: str | None = None
    """Why `auto` chose this kind."""
    dev_encounters: int = 0
    # The rest is a network's alone.
    embedding: str | None = None
    epochs: int = 0
    steps: int = 0
    best_epoch: int = 0
    resumed: bool = False


def train(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    recipe: RecipeLike = RECIPE,
    *,
    name: str,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
) -> TrainingSummary:
    """Train a model, log the run to MLflow and register a new version of `name`.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        recipe: A shipped recipe's name, such as `auto`, or a YAML file.
        name: The model's name. Its first version becomes the champion.
        settings: Values that override the recipe's.
        resume: Continue this name's killed run from its checkpoint, on the same table versions.

    Returns:
        The new version, its folder, its threshold and its held-out or cross-validated metrics.

    Example:
        >>> summary = train(spark, "lakehouse", "mvc-rlda", name="coder", settings={"max_epochs": 5})
        >>> summary.version, summary.metrics["dev_micro_f1"]
    """
    chosen, place = load_recipe(recipe, settings), Lakehouse.at(lakehouse).require()
    check_name(name)
    tables, registry = Tables(spark, place), open_registry(place)
    with scratch(place.scratch) as folder:  # while it exists no erasure runs, so the patients are on record first
        snapshot = tables.snapshot(TRAINING_TABLES)
        chosen, reason = chosen.for_data(snapshot)
        if reason:
            log.info(reason)
        family, values = family_of(chosen.kind), chosen.model_dump(mode="json")
        unfinished = Run.latest(place.checkpoints / name, values) if resume else None
        if resume:
            log.info("Resuming the unfinished run" if unfinished else "Nothing to resume: starting a new run")
        if unfinished:
            snapshot = Snapshot(tables, unfinished.table_versions)
        data = family.dataset(snapshot, chosen)
        if (run := unfinished) is None:
            run_id = registry.start_run(name, run_parameters(values, snapshot.versions, data.synthetic))
            run = Run.begin(place.checkpoints / name, run_id, values, dict(snapshot.versions))
        with registry.running(run.run_id):
            log_metrics = partial(registry.log_metrics, run.run_id)
            context = RunContext(scratch=folder, checkpoint=run.checkpoint, log_metrics=log_metrics)
            trained = family.train(data, chosen, context)
            manifest = _complete_manifest(trained, data, chosen, snapshot)
            model = save_model(place.models, manifest, trained.files)
            record_patients(snapshot, model.name, manifest.splits)
            prefix = "best_" if trained.epochs else ""  # each epoch has logged the plain names
            log_metrics({prefix + k: v for k, v in {**trained.metrics, "threshold": manifest.threshold}.items()})
            if trained.embedding:
                registry.log_parameters(run.run_id, {"embedding": trained.embedding})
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
        labels=len(manifest.labels),
        train_encounters=data.counts["train"],
        dev_encounters=data.counts.get("dev", 0),
        threshold=manifest.threshold,
        metrics=dict(trained.metrics),
        synthetic=data.synthetic,
        curves={key: list(curve) for key, curve in trained.curves.items()},
        notes=tuple(trained.notes),
        rules_off=manifest.rules_off,
        reason=reason,
        embedding=trained.embedding,
        epochs=trained.epochs,
        steps=trained.steps,
        best_epoch=trained.best_epoch,
        resumed=unfinished is not None,
    )


def _complete_manifest(trained: Trained, data: Dataset, recipe: Recipe, snapshot: Snapshot) -> Manifest:
    """Adds what a model of any family records about its training data."""
    manifest, cases = trained.manifest, data.cases
    if rules_off := rules_to_turn_off(manifest, trained.files, cases):
        log.info("The training labels do not follow these guideline rules, so they are off: %s", ", ".join(rules_off))
    additions = {
        "categories": recipe.categories,
        "recipe": recipe.model_dump(mode="json"),
        "splits": recipe.splits if cases else (),
        "table_versions": dict(snapshot.versions),
        "synthetic": data.synthetic,
        "rules_off": rules_off,
        "profile": profile_of(cases, recipe.min_patients) if cases else profile_of_titles(manifest.descriptions),
    }
    return manifest.model_copy(update=additions)
