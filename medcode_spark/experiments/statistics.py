"""The size of a set of encounters, as the MVC-RLDA paper's Table 1 gives it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.text.tokenizer import Tokenizer


def describe_splits(encounters: DataFrame, billed: DataFrame, tokenizer: Tokenizer) -> dict[str, dict[str, float]]:
    """By split. `encounters` has `split` and `texts`."""

    def count(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            for split, rows in batch.groupby("split"):
                hashes = np.concatenate([tokenizer.scan("\n".join(texts)).hashes for texts in rows["texts"]])
                words, uses = np.unique(hashes.view(np.int64), return_counts=True)
                yield pd.DataFrame({"split": split, "word": words, "uses": uses})

    words = (
        encounters.select("split", "texts")
        .mapInPandas(count, "split string, word long, uses long")
        .groupBy("split")
        .agg(F.sum("uses").alias("tokens"), F.count_distinct("word").alias("types"))
    )
    codes = (
        billed.join(encounters.select("encounter_id", "split"), "encounter_id")
        .groupBy("split")
        .agg(
            F.count_distinct("encounter_id").alias("encounters"),
            F.count("*").alias("codes"),
            F.count_distinct("system", "code").alias("unique_codes"),
        )
        .withColumn("cardinality", F.col("codes") / F.col("encounters"))
    )
    return {row.pop("split"): row for row in (row.asDict() for row in codes.join(words, "split").collect())}
