"""Small models with random weights, and small training jobs, made without Spark."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from scipy.sparse import csr_array

from medcode_spark.coders.leam import coder as leam
from medcode_spark.coders.leam.network import Leam
from medcode_spark.coders.leam.settings import LeamSettings
from medcode_spark.coders.mvc import coder as mvc
from medcode_spark.coders.mvc.network import Mvc
from medcode_spark.coders.mvc.settings import MvcSettings
from medcode_spark.coders.svm import coder as svm
from medcode_spark.coders.svm.classifier import Svm
from medcode_spark.manifest import Manifest, save_model
from medcode_spark.records import Code
from medcode_spark.storage import Location
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.text.vocabulary import Vocabulary
from medcode_spark.training.job import TrainingJob
from medcode_spark.training.settings import WordLoopSettings
from medcode_spark.training.shards import deal_shards
from medcode_spark.training.word_learner import WordLearner

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SMALL = {"dimensions": 24, "filters": 24, "kernel_sizes": [3, 5], "max_epochs": 8, "learning_rate": 0.005}
WORDS = ["fever", "cough", "no", "renal", "failure", "type", "1", "2", "diabetes", "neumonia", "the", "and"]
VOCABULARY = Vocabulary(WORDS, Tokenizer())
LABELS = [Code("ICD9CM", f"40{digit}.9") for digit in range(5)] + [
    Code("ICD9Proc", f"3{digit}.1") for digit in range(2)
]


def random_network(settings, longest=200, seed=0, dimensions=8):
    """The network, and all its weights by name with the embedding among them."""
    torch.manual_seed(seed)
    network = Mvc(settings, dimensions=dimensions, prior=torch.full((len(LABELS),), 0.3), longest=longest).eval()
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.normal_(0, 0.15)
    embedding = torch.randn(len(WORDS) + 2, dimensions)
    embedding[0] = 0
    return network, {"embedding": embedding.requires_grad_(), **dict(network.named_parameters())}


def as_arrays(weights):
    return {name: tensor.detach().numpy() for name, tensor in weights.items()}


def save_random_mvc(folder, change=None, **overrides):
    settings = MvcSettings(**{"filters": 6, "kernel_sizes": (2, 5), **overrides})
    weights = as_arrays(random_network(settings)[1])
    if change:
        change(weights)
    return save_parts(folder, "mvc", *mvc.pack(settings, VOCABULARY, weights, 200))


def random_leam(radius=2):
    torch.manual_seed(0)
    network = Leam(
        LeamSettings(radius=radius), prior=torch.full((len(LABELS),), 0.3), titles=torch.randn(len(LABELS), 8)
    )
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.normal_(0, 0.5)
    embedding = torch.randn(len(VOCABULARY), 8)
    embedding[0] = 0
    return network.eval(), {"embedding": embedding, **dict(network.named_parameters())}


def save_random_leam(folder):
    return save_parts(folder, "leam", *leam.pack(LeamSettings(), VOCABULARY, as_arrays(random_leam()[1])))


def save_random_svm(folder):
    random, nodes = np.random.default_rng(0), len(LABELS) + 1
    weights = csr_array(random.normal(0, 0.3, (len(VOCABULARY), nodes)).astype(np.float32))
    paths = np.array([[nodes - 1 if label % 2 else label, label] for label in range(len(LABELS))], np.int32)
    model = Svm(np.ones(len(VOCABULARY), np.float32), weights, np.zeros(nodes, np.float32), paths)
    return save_parts(folder, "svm", *svm.pack(VOCABULARY, model))


def save_parts(folder, kind, described, files):
    manifest = Manifest(
        kind=kind,
        systems=("ICD9CM", "ICD9Proc"),
        threshold=0.6,
        settings=described,
        labels=LABELS,
        descriptions=[f"Title {index}" for index in range(len(LABELS))],
    )
    return save_model(Location.of(folder), manifest, files)


def write_shard(file, rows, seed, group_rows=8):
    """Label j is billed exactly when token j + 2 is in the document."""
    random = np.random.default_rng(seed)
    tokens, labels = [], []
    for _ in range(rows):
        billed = np.unique(random.integers(len(LABELS), size=2)).astype(np.int32)
        filler = random.integers(len(LABELS) + 2, 40, random.integers(3, 40))
        tokens.append(random.permutation([*filler, *billed + 2]).astype(np.int32).tobytes())
        labels.append(billed.tobytes())
    file.parent.mkdir(parents=True, exist_ok=True)
    columns = {"tokens": pa.array(tokens, pa.binary()), "labels": pa.array(labels, pa.binary())}
    pq.write_table(pa.table(columns), file, row_group_size=group_rows)


def small_job(folder, train_rows=(40,), dev_rows=(20,), ranks=1, dropout=0.2, checkpoint="checkpoint", **loop):
    for role, sizes in (("train", train_rows), ("dev", dev_rows)):
        for index, rows in enumerate(sizes):
            write_shard(folder / role / f"part-{index}.parquet", rows, seed=index + 100 * (role == "dev"))
    vectors = np.random.default_rng(0).normal(0, 0.3, (40, 12)).astype(np.float32)
    vectors[0] = 0
    settings = MvcSettings(filters=12, kernel_sizes=(1, 4), dropout=dropout, description_weight=0.01)
    rates = {"learning_rate": 0.01, "embedding_learning_rate": 0.01}
    loop = WordLoopSettings(**{**rates, "max_epochs": 3, **loop})
    network = partial(Mvc, settings, dimensions=12, prior=torch.full((len(LABELS),), 0.25), longest=45)
    titles = np.array([[label + 2, 20 * (label % 2), 0] for label in range(len(LABELS) - 1)] + [[0] * 3], np.int32)
    return TrainingJob(
        settings=loop,
        learner=partial(WordLearner, settings=loop, network=network, vectors=vectors, titles=titles),
        codes=LABELS,
        train=deal_shards(Location.of(folder / "train"), ranks),
        dev=deal_shards(Location.of(folder / "dev"), ranks),
        checkpoint=Location.of(folder / checkpoint),
    )
