"""Training as one step of a longer job, which a second run need not repeat."""

from medcode_spark.errors import MedcodeError, ModelError
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.manifest import read_manifest
from medcode_spark.pipelines.train import train
from medcode_spark.progress import log
from medcode_spark.registry.lookup import open_registry
from medcode_spark.training.recipe import Recipe
from medcode_spark.training.runs import Run

# Nightly coding can add titles, and no result depends on those.
_DECISIVE_TABLES = ("notes", "encounters", "billed_codes", "subsets")


def train_once(tables: Tables, recipe: Recipe, name: str) -> str:
    """`NAME/version` of a model with these settings and today's data: an existing one, a resumed one or a new one."""
    place, described = tables.lakehouse, recipe.model_dump(mode="json")
    versions = tables.snapshot(
        [*_DECISIVE_TABLES, "decisions"] if recipe.use_decisions else _DECISIVE_TABLES
    ).versions.items()
    try:
        model, folder = open_registry(place).resolve(f"{name}@latest")
        manifest = read_manifest(folder)
        if manifest.recipe == described and versions <= manifest.table_versions.items():
            log.info("%s is trained already", model)
            return model
    except ModelError:
        pass
    try:
        unfinished = Run.latest(place.checkpoints / name, described)
    except MedcodeError:  # it had other settings
        unfinished = None
    log.info("Training %s", name)
    resume = unfinished is not None and versions <= unfinished.table_versions.items()
    return f"{name}/{train(tables.spark, place, recipe, name=name, resume=resume).version}"
