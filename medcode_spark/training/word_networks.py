"""What the networks on word vectors share: their embedding, their titles and their shards."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from torch import nn

from medcode_spark.manifest import ModelParts
from medcode_spark.storage import Location
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.datasets.sharded import TrainingDataset
from medcode_spark.training.datasets.word_vectors import ensure_embedding
from medcode_spark.training.embedding import Embedding
from medcode_spark.training.networks import ExportedShards, check_engine
from medcode_spark.training.protocol import RunContext, Trained
from medcode_spark.training.recipe import WordNetworkRecipe
from medcode_spark.training.settings import WordLoopSettings
from medcode_spark.training.word_learner import WordLearner

_TITLE_TOKENS = 48


@dataclass(frozen=True, repr=False)
class WordShards:
    shards: ExportedShards
    embedding: Embedding
    embedding_version: str
    titles: np.ndarray
    """(labels, tokens): each label's title as token ids, padded with 0."""
    longest: int
    """The length of the longest training input."""

    @classmethod
    def of(cls, data: TrainingDataset, recipe: WordNetworkRecipe, folder: Location) -> "WordShards":
        spark = data.snapshot.tables.spark
        check_engine(spark, recipe)
        embedding, summary = ensure_embedding(data.snapshot, recipe)
        if recipe.title_examples:
            embedding = embedding.with_words_of(filter(None, data.labels.titles), recipe.seed)
        titles = np.zeros((len(data.labels.titles), _TITLE_TOKENS), np.int32)
        for row, title in zip(titles, data.labels.titles, strict=True):
            ids = embedding.vocabulary.token_ids([title or ""])[:_TITLE_TOKENS]
            row[: len(ids)] = ids
        shards = ExportedShards.of(data, embedding.vocabulary.token_ids, folder, recipe.workers)
        written = spark.read.parquet(*(file.glob_escaped for shard in shards.train for file in shard.files))
        longest = written.selectExpr("max(length(tokens)) DIV 4").collect()[0][0]
        return cls(shards, embedding, summary.version, titles, min(longest, recipe.segment_tokens))

    def fit(self, recipe: WordNetworkRecipe, network: Callable[[], nn.Module], run: RunContext) -> Checkpoint:
        settings, vectors = recipe.part(WordLoopSettings), self.embedding.vectors
        learner = partial(WordLearner, settings=settings, network=network, vectors=vectors, titles=self.titles)
        return self.shards.fit(recipe, learner, run)

    def trained(self, parts: ModelParts, result: Checkpoint) -> Trained:
        return replace(self.shards.trained(parts, result.progress), embedding=self.embedding_version)
