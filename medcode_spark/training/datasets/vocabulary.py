"""Counts words on the executors. Only the finished vocabulary reaches the driver."""

from collections.abc import Iterator

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.text.vocabulary import Vocabulary
from medcode_spark.training.settings import VocabularySettings


def build_vocabulary(encounters: DataFrame, tokenizer: Tokenizer, settings: VocabularySettings) -> Vocabulary:
    """`encounters` has `patient_id` and `texts`. The most frequent word comes first."""

    def count(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            for patient_id, texts in zip(batch["patient_id"], batch["texts"], strict=True):
                if counts := tokenizer.word_counts("\n".join(texts)):
                    yield pd.DataFrame({"patient_id": patient_id, "word": list(counts), "uses": list(counts.values())})

    rows = (
        encounters.select("patient_id", "texts")
        .mapInPandas(count, "patient_id string, word string, uses long")
        .groupBy("word")
        .agg(F.count_distinct("patient_id").alias("patients"), F.sum("uses").alias("uses"))
        .where(F.col("patients") >= settings.min_patients)
        .orderBy(F.desc("uses"), "word")
        .limit(settings.max_words)
        .collect()
    )
    if not rows:
        raise MedcodeError(f"No word is in the training notes of {settings.min_patients} patients. Ingest more notes.")
    return Vocabulary([row.word for row in rows], tokenizer)
