"""Trains the flat or the hierarchical SVM: the driver builds the features, and the executors fit the classifiers."""

from medcode_spark.cluster.svm import fit_svms
from medcode_spark.coders.svm import pack
from medcode_spark.corpus.encounters import ARROW_BATCH_LIMITS, task_count
from medcode_spark.corpus.words import build_vocabulary
from medcode_spark.evaluation.tally import Tally
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.models.svm import tf_idf, word_counts
from medcode_spark.pipelines.trained import TrainingSummary, running
from medcode_spark.pipelines.training_data import TRAINING_TABLES, TrainingData
from medcode_spark.progress import log
from medcode_spark.recipes.kinds import SvmRecipe
from medcode_spark.registry.lookup import open_registry
from medcode_spark.storage import scratch
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.training.shards import read_row_groups
from medcode_spark.training.svm import Problem

_DEV_BATCH = 64
# About the time of a character of coding, which is what `task_count` sizes tasks by.
_FEATURES_A_CHAR = 100


def train_svm(tables: Tables, recipe: SvmRecipe, name: str) -> TrainingSummary:
    spark, registry = tables.spark, open_registry(tables.lakehouse)
    data = TrainingData.select(tables.snapshot(TRAINING_TABLES), recipe)
    run_id, tally = registry.start_run(name, data.parameters), Tally(data.codes)
    with running(registry, run_id):
        with scratch(tables.lakehouse.scratch) as folder:
            log.info("Counting words")
            with session_settings(spark, ARROW_BATCH_LIMITS):
                vocabulary = build_vocabulary(data.with_notes().where("role = 'train'"), recipe.part(Tokenizer), recipe)
            (train,), (dev,) = data.export(vocabulary, folder / "shards", 1)
            words = len(vocabulary)
            problem = Problem.of(read_row_groups(train.files), words, data.labels.labels, tree=recipe.hierarchical)
            log.info("Fitting %s SVMs on %s words", f"{len(problem.nodes):,}", f"{len(vocabulary.words):,}")
            work = len(problem.nodes) * problem.features.nnz // _FEATURES_A_CHAR
            svm = fit_svms(spark, problem, recipe.cost, folder, task_count(spark, work))
            for group in read_row_groups(dev.files):
                for batch in (group[at : at + _DEV_BATCH] for at in range(0, len(group), _DEV_BATCH)):
                    features = tf_idf(word_counts([example.tokens for example in batch], words), svm.idf)
                    tally.add(svm.scores(svm.margins(features)), [example.labels for example in batch])
        threshold, metrics = tally.held_out()
        model = data.save(pack(vocabulary, svm), threshold)
        registry.log_metrics(run_id, metrics | {"threshold": threshold, "classifiers": len(problem.nodes)})
        version, champion = registry.register(run_id, name, model)
    return TrainingSummary(
        name=name,
        version=version,
        champion=champion,
        kind=recipe.kind,
        digest=model.name,
        path=model.uri,
        run_id=run_id,
        labels=len(data.labels.labels),
        train_encounters=data.counts["train"],
        dev_encounters=data.counts["dev"],
        threshold=threshold,
        metrics=metrics,
        synthetic=data.synthetic,
    )
