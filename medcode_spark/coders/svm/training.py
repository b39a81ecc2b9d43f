"""Trains the flat or the hierarchical SVM: the driver builds the features, and the executors fit the classifiers."""

from medcode_spark.coders.svm.classifier import tf_idf, word_counts
from medcode_spark.coders.svm.coder import pack
from medcode_spark.coders.svm.parallel import fit_svms
from medcode_spark.coders.svm.problem import Problem
from medcode_spark.coders.svm.settings import SvmRecipe
from medcode_spark.evaluation.metrics import MetricAccumulator
from medcode_spark.lakehouse.encounters import ARROW_BATCH_LIMITS, task_count
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.progress import log
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.training.datasets.sharded import TrainingDataset
from medcode_spark.training.datasets.vocabulary import build_vocabulary
from medcode_spark.training.protocol import RunContext, Trained
from medcode_spark.training.shards import read_row_groups

_DEV_BATCH = 64
# `task_count` sizes tasks by characters to code, and fitting this many features takes about as long as one.
_FEATURES_A_CHAR = 100


def train(data: TrainingDataset, recipe: SvmRecipe, run: RunContext) -> Trained:
    spark, held_out = data.snapshot.tables.spark, MetricAccumulator(data.codes)
    log.info("Counting words")
    with session_settings(spark, ARROW_BATCH_LIMITS):
        vocabulary = build_vocabulary(data.with_notes().where("role = 'train'"), recipe.part(Tokenizer), recipe)
    (train,), (dev,) = data.export(vocabulary.token_ids, run.scratch / "shards", 1)
    words = len(vocabulary)
    problem = Problem.of(read_row_groups(train.files), words, data.labels.labels, tree=recipe.hierarchical)
    log.info("Fitting %s SVMs on %s words", f"{len(problem.nodes):,}", f"{len(vocabulary.words):,}")
    work = len(problem.nodes) * problem.features.nnz // _FEATURES_A_CHAR
    svm = fit_svms(spark, problem, recipe.cost, run.scratch, task_count(spark, work))
    for group in read_row_groups(dev.files):
        for batch in (group[at : at + _DEV_BATCH] for at in range(0, len(group), _DEV_BATCH)):
            features = tf_idf(word_counts([example.tokens for example in batch], words), svm.idf)
            held_out.add(svm.scores(svm.margins(features)), [example.labels for example in batch])
    (threshold, metrics), (settings, files) = held_out.held_out(), pack(vocabulary, svm)
    run.log_metrics({"classifiers": len(problem.nodes)}, 0)
    return Trained(data.manifest(settings, threshold), files, metrics)
