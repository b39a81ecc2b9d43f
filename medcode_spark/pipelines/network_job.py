"""From training data to the job that the training loop runs, and on to where it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from pyspark.sql import SparkSession

from medcode_spark.cluster.launch import check_cluster, fit_on_cluster
from medcode_spark.coders import leam, mvc
from medcode_spark.coders.words import Packed
from medcode_spark.models.leam import Leam
from medcode_spark.models.mvc import Mvc
from medcode_spark.models.settings import LeamSettings, MvcSettings
from medcode_spark.pipelines.training_data import TrainingData
from medcode_spark.recipes.kinds import MvcRecipe, NetworkRecipe
from medcode_spark.storage import Location, scratch
from medcode_spark.text.vocabulary import UNKNOWN
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.embedding import Embedding
from medcode_spark.training.engine import Engine
from medcode_spark.training.job import Progress, TrainingJob
from medcode_spark.training.loop import fit
from medcode_spark.training.settings import LoopSettings
from medcode_spark.training.shards import Shard

_TITLE_TOKENS = 48


def check_engine(spark: SparkSession, recipe: NetworkRecipe) -> None:
    if engine := _engine(recipe):
        check_cluster(spark, engine, recipe.workers)


@dataclass(frozen=True, repr=False)
class Workbench:
    """Exported shards, on which any number of networks can be trained."""

    data: TrainingData
    embedding: Embedding
    folder: Location
    train: list[Shard]
    dev: list[Shard]
    longest: int
    """The length of the longest training input."""

    @classmethod
    def export(cls, data: TrainingData, embedding: Embedding, folder: Location) -> "Workbench":
        recipe = data.recipe
        assert isinstance(recipe, NetworkRecipe)
        if recipe.title_examples:
            embedding = embedding.with_words_of(filter(None, data.labels.titles), recipe.seed)
        train, dev = data.export(embedding.vocabulary, folder / "shards", recipe.workers)
        written = data.snapshot.tables.spark.read.parquet((folder / "shards" / "role=train").glob_escaped)
        longest = written.selectExpr("max(length(tokens)) DIV 4").collect()[0][0]
        return cls(data, embedding, folder, train, dev, min(longest, recipe.segment_tokens))

    def fit(self, recipe: NetworkRecipe, checkpoint: Location, report: Callable[[Progress], None]) -> Checkpoint:
        """Goes on from the checkpoint, if there is one."""
        titles = self._titles()
        job = TrainingJob(
            settings=recipe.part(LoopSettings),
            network=self._network(recipe, titles),
            vectors=self.embedding.vectors,
            titles=titles,
            codes=self.data.codes,
            train=self.train,
            dev=self.dev,
            checkpoint=checkpoint,
        )
        if engine := _engine(recipe):
            with scratch(self.folder / "ranks") as pulses:
                fit_on_cluster(self.data.snapshot.tables.spark, job, engine, pulses, report)
        else:
            fit(job, Engine(), report)
        result = Checkpoint.read(checkpoint)
        report(result.progress)
        return result

    def pack(self, recipe: NetworkRecipe, result: Checkpoint) -> Packed:
        weights = {name: tensor.numpy() for name, tensor in result.groups["best"].items()}
        if isinstance(recipe, MvcRecipe):
            return mvc.pack(recipe.part(MvcSettings), self.embedding.vocabulary, weights, self.longest)
        return leam.pack(recipe.part(LeamSettings), self.embedding.vocabulary, weights)

    def _network(self, recipe: NetworkRecipe, titles: np.ndarray) -> Callable[[], torch.nn.Module]:
        prior = torch.tensor(self.data.labels.counts).clamp(min=0.5) / (self.data.counts["train"] + 1)
        if isinstance(recipe, MvcRecipe):
            settings = recipe.part(MvcSettings)
            return partial(Mvc, settings, dimensions=recipe.dimensions, prior=prior, longest=self.longest)
        sums = np.array([self.embedding.vectors[ids[ids > UNKNOWN]].sum(0) for ids in titles])
        return partial(Leam, recipe.part(LeamSettings), prior=prior, titles=torch.tensor(sums))

    def _titles(self) -> np.ndarray:
        titles = np.zeros((len(self.data.labels.titles), _TITLE_TOKENS), np.int32)
        for row, title in zip(titles, self.data.labels.titles, strict=True):
            ids = self.embedding.vocabulary.encode([title or ""]).ids[:_TITLE_TOKENS]
            row[: len(ids)] = ids
        return titles


def _engine(recipe: NetworkRecipe) -> str | None:
    return recipe.engine or ("horovod" if recipe.workers > 1 else None)
