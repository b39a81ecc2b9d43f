"""Trains PLM-ICD through the training loop."""

from functools import partial

from medcode_spark.coders.plm_icd.coder import pack
from medcode_spark.coders.plm_icd.learner import PlmIcdLearner, write_start
from medcode_spark.coders.plm_icd.settings import PlmIcdRecipe
from medcode_spark.training.datasets.sharded import TrainingDataset
from medcode_spark.training.networks import ExportedShards, check_engine
from medcode_spark.training.protocol import RunContext, Trained


def train(data: TrainingDataset, recipe: PlmIcdRecipe, run: RunContext) -> Trained:
    check_engine(data.snapshot.tables.spark, recipe)
    start = run.scratch / "start.safetensors"
    settings, subwords = write_start(recipe, data.prior, start)
    shards = ExportedShards.of(data, subwords.token_ids, run.scratch, recipe.workers)
    labels, rows = len(data.labels.labels), max(shard.rows for shard in shards.train)
    learner = partial(PlmIcdLearner, recipe=recipe, settings=settings, start=start, labels=labels, rows=rows)
    result = shards.fit(recipe, learner, run)
    return shards.trained(pack(settings, subwords, result.groups["best"]), result.progress, ("torch", "transformers"))
