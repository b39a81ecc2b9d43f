"""Fits a problem's SVMs in parallel. It is DataFrame code, so it also runs under Spark Connect."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

from medcode_spark.coders.svm.classifier import Svm
from medcode_spark.coders.svm.problem import Classifier, Problem, fit_nodes
from medcode_spark.storage import Location


def fit_svms(spark: SparkSession, problem: Problem, cost: float, folder: Location, tasks: int) -> Svm:
    """Nodes are dealt out in turn, because those near the root, which cost the most, are numbered together."""
    file, nodes = folder / "problem.safetensors", len(problem.nodes)
    problem.store(file)

    def fit(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            for task in batch["id"].tolist():
                own = range(task, nodes, tasks)
                rows = [
                    (words.tobytes(), weights.tobytes(), bias) for words, weights, bias in fit_nodes(file, own, cost)
                ]
                yield pd.DataFrame(rows, columns=Classifier._fields).assign(node=own)

    tasks = min(tasks, nodes)
    fitted = spark.range(tasks, numPartitions=tasks).mapInPandas(
        fit, "words binary, weights binary, bias float, node long"
    )
    rows = sorted(fitted.collect(), key=lambda row: row.node)
    return problem.assemble(
        [
            Classifier(np.frombuffer(row.words, np.int32), np.frombuffer(row.weights, np.float32), row.bias)
            for row in rows
        ]
    )
