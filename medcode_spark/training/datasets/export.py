"""Writes token shards, which `training.shards` reads."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.storage import Location

Encode = Callable[[Sequence[str]], np.ndarray]
"""From the texts of an encounter's notes to its int32 token ids. It is sent to the executors."""
_ROW_GROUP_BYTES = 4 << 20  # a reader holds one row group, and shuffles within it


def export_shards(encounters: DataFrame, encode: Encode, folder: Location, files: int) -> None:
    """Writes `folder/role=ROLE/` from `encounter_id`, `role`, `texts` and `gold`.

    The same rows always give the same files, which is what lets a run resume on shards exported anew.
    """

    def as_ids(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            yield batch[["order", "role"]].assign(
                tokens=[encode(texts).tobytes() for texts in batch["texts"]],
                labels=[np.asarray(gold, np.int32).tobytes() for gold in batch["gold"]],
            )

    (
        encounters.select(F.xxhash64("encounter_id").alias("order"), "role", "texts", "gold")
        .mapInPandas(as_ids, "order long, role string, tokens binary, labels binary")
        .where("length(tokens) > 0")
        .repartition(files, "order")
        .sortWithinPartitions("role", "order")
        .drop("order")
        .write.option("parquet.block.size", _ROW_GROUP_BYTES)
        .partitionBy("role")
        .parquet(folder.uri)
    )
