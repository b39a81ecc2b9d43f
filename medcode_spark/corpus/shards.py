"""Writes token shards, which `training.shards` reads."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.storage import Location
from medcode_spark.text.vocabulary import Vocabulary

_ROW_GROUP_BYTES = 4 << 20  # a reader holds one row group, and shuffles within it


def export_shards(encounters: DataFrame, vocabulary: Vocabulary, folder: Location, files: int) -> None:
    """Writes `folder/role=ROLE/` from `encounter_id`, `role`, `texts` and `gold`.

    The same rows always give the same files, which is what lets a run resume on shards exported anew.
    """

    def encode(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            yield batch[["order", "role"]].assign(
                tokens=[vocabulary.encode(texts).ids.tobytes() for texts in batch["texts"]],
                labels=[np.asarray(gold, np.int32).tobytes() for gold in batch["gold"]],
            )

    (
        encounters.select(F.xxhash64("encounter_id").alias("order"), "role", "texts", "gold")
        .mapInPandas(encode, "order long, role string, tokens binary, labels binary")
        .where("length(tokens) > 0")
        .repartition(files, "order")
        .sortWithinPartitions("role", "order")
        .drop("order")
        .write.option("parquet.block.size", _ROW_GROUP_BYTES)
        .partitionBy("role")
        .parquet(folder.uri)
    )
