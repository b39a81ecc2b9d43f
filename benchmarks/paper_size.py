"""An untrained model and made-up documents of the size that the paper reports for MIMIC-III."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from medcode_spark.coders.mvc import coder as mvc
from medcode_spark.coders.mvc.network import Mvc
from medcode_spark.coders.mvc.settings import MvcSettings
from medcode_spark.manifest import Manifest, save_model
from medcode_spark.records import Code
from medcode_spark.storage import Location
from medcode_spark.synthetic.language import filler_words
from medcode_spark.text.profile import Profile
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.text.vocabulary import FIRST_WORD, Vocabulary
from medcode_spark.training.job import TrainingJob
from medcode_spark.training.settings import WordLoopSettings
from medcode_spark.training.shards import Example, deal_shards
from medcode_spark.training.word_learner import WordLearner

WORDS, CODES, DIMENSIONS, LONGEST, CODES_A_STAY, TITLE_WORDS = 52_000, 8_929, 100, 10_000, 16, 6
SETTINGS = MvcSettings()
LABELS = [Code("BENCH", str(number)) for number in range(CODES)]


def long_tail(count: int, offset: int) -> np.ndarray:
    odds = 1 / (np.arange(count) + offset)
    return odds / odds.sum()


PRIOR = torch.tensor(CODES_A_STAY * long_tail(CODES, 5), dtype=torch.float32)


def token_ids(documents: int, length: int, seed: int = 0) -> np.ndarray:
    ids = np.random.default_rng(seed).choice(WORDS, (documents, length), p=long_tail(WORDS, 1))
    return (ids + FIRST_WORD).astype(np.int32)


def examples(documents: int, length: int, seed: int = 0) -> list[Example]:
    billed = np.random.default_rng(seed).choice(CODES, (documents, CODES_A_STAY), p=long_tail(CODES, 5))
    return [
        Example(ids, np.unique(row).astype(np.int32))
        for ids, row in zip(token_ids(documents, length, seed), billed, strict=True)
    ]


@cache
def weights() -> dict[str, torch.Tensor]:
    """Scores spread around a long-tailed prior, so that well over a hundred codes are above the floor."""
    torch.manual_seed(0)
    named = Mvc(SETTINGS, dimensions=DIMENSIONS, prior=PRIOR, longest=LONGEST).state_dict()
    named["output"].normal_(0, 0.02)
    embedding = torch.randn(WORDS + FIRST_WORD, DIMENSIONS) * 0.1
    embedding[0] = 0
    return {"embedding": embedding, **named}


def save(folder: Path) -> Location:
    arrays = {name: tensor.numpy() for name, tensor in weights().items()}
    settings, files = mvc.pack(SETTINGS, Vocabulary(filler_words(WORDS), Tokenizer()), arrays, LONGEST)
    manifest = Manifest(
        kind="mvc",
        systems=("BENCH",),
        threshold=0.15,
        settings=settings,
        labels=LABELS,
        descriptions=[None] * CODES,
        profile=Profile(words=filler_words(WORDS)[:20_000]),
    )
    return save_model(Location.of(folder), manifest, files)


def training_job(folder: Path, ranks: int, steps: int, length: int = 1500) -> TrainingJob:
    for role, count in (("train", 4 * steps), ("dev", 2)):
        (folder / role).mkdir(parents=True)
        for rank in range(ranks):
            tokens, labels = (
                [array.tobytes() for array in column] for column in zip(*examples(count, length, rank), strict=True)
            )
            pq.write_table(pa.table({"tokens": tokens, "labels": labels}), folder / role / f"part-{rank}")
    settings, vectors = WordLoopSettings(max_epochs=3), weights()["embedding"].numpy()
    network = partial(Mvc, SETTINGS, dimensions=DIMENSIONS, prior=PRIOR, longest=LONGEST)
    titles = token_ids(CODES, TITLE_WORDS)
    return TrainingJob(
        settings=settings,
        learner=partial(WordLearner, settings=settings, network=network, vectors=vectors, titles=titles),
        codes=LABELS,
        train=deal_shards(Location.of(folder / "train"), ranks),
        dev=deal_shards(Location.of(folder / "dev"), ranks),
        checkpoint=Location.of(folder / "checkpoint"),
    )
