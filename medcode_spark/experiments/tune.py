"""Searches the MVC-RLDA paper's space of settings with Hyperband. Every trial reads the same shards."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache, partial
from typing import Any

import yaml
from pyspark.sql import SparkSession

from medcode_spark import defaults
from medcode_spark.coders.mvc.settings import MvcRecipe
from medcode_spark.coders.recipes import RecipeLike, load_recipe
from medcode_spark.errors import MedcodeError
from medcode_spark.experiments import paper
from medcode_spark.experiments.hyperband import Space, Trial, search
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Snapshot, Tables
from medcode_spark.progress import log
from medcode_spark.registry.lookup import open_registry
from medcode_spark.registry.store import check_name
from medcode_spark.storage import scratch
from medcode_spark.training.datasets.sharded import TrainingDataset
from medcode_spark.training.protocol import TRAINING_TABLES, RunContext
from medcode_spark.training.runs import run_parameters


@dataclass(frozen=True)
class Tuning:
    name: str
    trials: list[Trial]
    best: dict[str, Any]
    dev_micro_f1: float
    recipe: str
    """A file with the best settings, for `train`."""
    synthetic: bool


def tune(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    recipe: RecipeLike = defaults.RECIPE,
    *,
    name: str,
    settings: Mapping[str, Any] | None = None,
    trials: int = defaults.TUNING_TRIALS,
    epochs: int = defaults.TUNING_EPOCHS,
) -> Tuning:
    """Search MVC's kernel sizes, filters and regulariser with Hyperband.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        recipe: A shipped MVC recipe's name, or a YAML file.
        name: The search's name. A second run with it goes on where the first stopped, on the same table versions.
        settings: Values that override the recipe's.
        trials: How many settings to try in all.
        epochs: The most epochs that a trial trains.

    Returns:
        Every trial, the best settings, and a recipe file that has them.
    """
    from medcode_spark.coders.mvc.training import fit  # torch takes seconds to import
    from medcode_spark.training.networks import check_engine
    from medcode_spark.training.word_networks import WordShards

    base, place = load_recipe(recipe, settings), Lakehouse.at(lakehouse).require()
    if not isinstance(base, MvcRecipe):
        raise MedcodeError(f"Tuning searches MVC's settings, and this recipe is {base.kind}.")
    check_name(name)
    check_engine(spark, base)
    tables, registry, folder = Tables(spark, place), open_registry(place), place.tuning / name
    plan: dict[str, Any] = {"recipe": base.model_dump(mode="json"), "epochs": epochs}
    record = folder / "study.json"
    plan["versions"] = tables.snapshot(TRAINING_TABLES).versions
    study = record.read_json() if record.exists() else plan
    if study["epochs"] != epochs or load_recipe("mvc-rlda", study["recipe"]).model_dump() != base.model_dump():
        raise MedcodeError(f"The search {name} has other settings. Repeat those, or give another --name.")
    data = TrainingDataset.select(Snapshot(tables, study["versions"]), base)
    tried = [Trial(**trial) for trial in study.get("trials", [])]
    parameters = run_parameters(plan["recipe"], study["versions"], data.synthetic)
    study["run_id"] = study.get("run_id") or registry.start_run(f"tune {name}", parameters)

    with scratch(place.scratch) as work:

        @cache
        def shards() -> WordShards:
            return WordShards.of(data, base, work)

        def train_to(trial: Trial, epoch: int) -> float:
            assert trial.run_id
            chosen, checkpoint = _settings(trial), folder / f"trial-{trial.number}.safetensors"
            log.info("Trial %d (%d in all), to epoch %d: %s", trial.number, trials, epoch, chosen)
            limited = base.model_copy(update=chosen | {"max_epochs": epoch})
            log_metrics = partial(registry.log_metrics, trial.run_id)
            run = RunContext(scratch=work, checkpoint=checkpoint, log_metrics=log_metrics)
            return fit(shards(), limited, run).progress.best["dev_micro_f1"]

        for trial in search(tried, _space(base), train_to, count=trials, epochs=epochs, seed=base.seed):
            trial.run_id = trial.run_id or registry.start_run(
                f"{name}-{trial.number}", _settings(trial), study["run_id"]
            )
            record.write_json(study | {"trials": list(map(asdict, tried))})
            if trial.state != "running":
                registry.log_metrics(trial.run_id, {"best_dev_micro_f1": trial.scores[-1]})
                registry.set_status(trial.run_id, "FINISHED" if trial.state == "complete" else "KILLED")
                (folder / f"trial-{trial.number}.safetensors").remove()

    best = max((trial for trial in tried if trial.state == "complete"), key=lambda trial: trial.scores[-1])
    registry.log_metrics(study["run_id"], {"best_dev_micro_f1": best.scores[-1], "best_trial": best.number})
    registry.set_status(study["run_id"], "FINISHED")
    values = base.model_copy(update=_settings(best)).model_dump(mode="json", exclude_defaults=True)
    (folder / "best.yaml").write_bytes(yaml.safe_dump(values, sort_keys=False, default_flow_style=None).encode())
    return Tuning(name, tried, _settings(best), best.scores[-1], (folder / "best.yaml").uri, data.synthetic)


def _space(recipe: MvcRecipe) -> Space:
    space: dict[str, Any] = {"widest": paper.WIDEST_KERNELS, "filters": range(paper.FILTERS[0], paper.FILTERS[1] + 1)}
    if recipe.description_weight:
        top = recipe.top_codes is not None
        space["description_weight"] = paper.DESCRIPTION_WEIGHTS_FOR_TOP_CODES if top else paper.DESCRIPTION_WEIGHTS
    return space


def _settings(trial: Trial) -> dict[str, Any]:
    others = dict(trial.choices)
    widest = others.pop("widest")
    return {"kernel_sizes": tuple(range(widest - 6, widest + 1, 2)), **others}
