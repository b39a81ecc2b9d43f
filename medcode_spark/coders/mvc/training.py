"""Trains MVC through the training loop."""

from functools import partial

import torch

from medcode_spark.coders.mvc.coder import pack
from medcode_spark.coders.mvc.network import Mvc
from medcode_spark.coders.mvc.settings import MvcRecipe, MvcSettings
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.datasets.sharded import TrainingDataset
from medcode_spark.training.protocol import RunContext, Trained
from medcode_spark.training.word_networks import WordShards


def train(data: TrainingDataset, recipe: MvcRecipe, run: RunContext) -> Trained:
    words = WordShards.of(data, recipe, run.scratch)
    result, settings = fit(words, recipe, run), recipe.part(MvcSettings)
    return words.trained(pack(settings, words.embedding.vocabulary, result.best_arrays, words.longest), result)


def fit(words: WordShards, recipe: MvcRecipe, run: RunContext) -> Checkpoint:
    prior = torch.tensor(words.shards.data.prior)
    network = partial(Mvc, recipe.part(MvcSettings), dimensions=recipe.dimensions, prior=prior, longest=words.longest)
    return words.fit(recipe, network, run)
