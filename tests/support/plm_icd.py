"""PLM-ICD on a tiny encoder with random weights."""

import dataclasses
from functools import partial

import numpy as np
import safetensors.torch

from medcode_spark.coders.plm_icd.coder import pack
from medcode_spark.coders.plm_icd.learner import PlmIcdLearner, write_start
from medcode_spark.coders.recipes import load_recipe
from medcode_spark.storage import Location
from tests.support.clinic import tiny_encoder
from tests.support.models import LABELS, save_parts, small_job

NO_DROPOUT = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}


def start(folder, architecture="BertForPreTraining", **changes):
    quick = {"chunk_tokens": 16, "learning_rate": 0.003, "head_learning_rate": 0.01, "max_epochs": 3}
    recipe = load_recipe("plm-icd", {"encoder": tiny_encoder(architecture), **quick, **changes})
    file = Location.of(folder / "start.safetensors")
    return recipe, file, *write_start(recipe, np.full(len(LABELS), 0.3, np.float32), file)


def save_random_plm_icd(folder, **changes):
    _, file, settings, subwords = start(folder, **changes)
    return save_parts(folder, "plm-icd", *pack(settings, subwords, safetensors.torch.load(file.read_bytes())))


def plm_icd_job(folder, train_rows=(40,), ranks=1, checkpoint="checkpoint", **changes):
    job = small_job(folder, train_rows, ranks=ranks, checkpoint=checkpoint)
    recipe, file, settings, _ = start(folder, **changes)
    rows = max(shard.rows for shard in job.train)
    learner = partial(PlmIcdLearner, recipe=recipe, settings=settings, start=file, labels=len(LABELS), rows=rows)
    return dataclasses.replace(job, settings=recipe, learner=learner)
