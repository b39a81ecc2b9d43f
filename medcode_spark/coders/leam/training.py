"""Trains LEAM through the training loop."""

from functools import partial

import numpy as np
import torch

from medcode_spark.coders.leam.coder import pack
from medcode_spark.coders.leam.network import Leam
from medcode_spark.coders.leam.settings import LeamRecipe, LeamSettings
from medcode_spark.text.vocabulary import UNKNOWN
from medcode_spark.training.datasets.sharded import TrainingDataset
from medcode_spark.training.protocol import RunContext, Trained
from medcode_spark.training.word_networks import WordShards


def train(data: TrainingDataset, recipe: LeamRecipe, run: RunContext) -> Trained:
    words, settings = WordShards.of(data, recipe, run.scratch), recipe.part(LeamSettings)
    titles = np.array([words.embedding.vectors[ids[ids > UNKNOWN]].sum(0) for ids in words.titles])
    network = partial(Leam, settings, prior=torch.tensor(data.prior), titles=torch.tensor(titles))
    result = words.fit(recipe, network, run)
    return words.trained(pack(settings, words.embedding.vocabulary, result.best_arrays), result)
