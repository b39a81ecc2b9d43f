"""Builds the vocabulary and word2vec, or finds them already built for the same text and settings."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.encounters import ARROW_BATCH_LIMITS, readable_notes, task_count, with_lengths, with_notes
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.progress import log
from medcode_spark.storage import scratch
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.training.datasets.export import export_shards
from medcode_spark.training.datasets.labels import with_roles
from medcode_spark.training.datasets.vocabulary import build_vocabulary
from medcode_spark.training.embedding import FORMAT_VERSION, Embedding
from medcode_spark.training.recipe import WordNetworkRecipe
from medcode_spark.training.settings import VocabularySettings, Word2VecSettings
from medcode_spark.training.shards import parquet_files


@dataclass(frozen=True)
class EmbeddingSummary:
    version: str
    """A digest of the text and the settings."""
    words: int
    dimensions: int
    reused: bool
    path: str


def ensure_embedding(snapshot: Snapshot, recipe: WordNetworkRecipe) -> tuple[Embedding, EmbeddingSummary]:
    roles = with_roles(snapshot["encounters"], recipe.splits).where("role != 'dev'")
    encounters = roles.select("encounter_id", "patient_id", "role")
    text = (
        readable_notes(snapshot["notes"], recipe.categories)
        .join(encounters, "encounter_id")
        .agg(
            F.bit_xor(F.xxhash64("note_id", "written_at", "text_hash", *encounters.columns)).alias("hash"),
            F.sum("text_length").alias("chars"),
            F.count_if(F.col("role") == "train").alias("training_notes"),
        )
        .collect()[0]
    )
    if not text.training_notes:
        raise MedcodeError(
            f"There is no note text in the split {', '.join(recipe.splits)}"
            + (f" and the category {', '.join(recipe.categories)}" if recipe.categories else "")
            + ". Ingest notes, or check `splits` and `categories`."
        )
    used: dict[str, Any] = {}
    for component in (Tokenizer, VocabularySettings, Word2VecSettings):
        used |= recipe.part(component).model_dump(mode="json")
    version = hashlib.sha256(json.dumps([FORMAT_VERSION, used, *text]).encode()).hexdigest()[:16]
    folder = snapshot.tables.lakehouse.embeddings / version
    stored = Embedding.read(folder)
    embedding = stored or _build(snapshot, encounters, recipe, text.chars)
    if stored:
        log.info("Reusing word vectors %s", version)
    else:
        embedding.write(folder, {"settings": used, "table_versions": dict(snapshot.versions)})
    words = len(embedding.vocabulary.words)
    return embedding, EmbeddingSummary(version, words, recipe.dimensions, stored is not None, folder.uri)


def _build(snapshot: Snapshot, encounters: DataFrame, recipe: WordNetworkRecipe, chars: int) -> Embedding:
    from medcode_spark.training.word2vec import train_word2vec  # gensim is slow to import

    spark, notes = snapshot.tables.spark, snapshot["notes"]
    tasks = task_count(spark, chars)
    corpus = with_notes(with_lengths(encounters, notes, recipe.categories), notes, recipe.categories, tasks)
    with session_settings(spark, ARROW_BATCH_LIMITS), scratch(snapshot.tables.lakehouse.scratch) as folder:
        log.info("Counting words")
        vocabulary = build_vocabulary(corpus.where("role = 'train'"), recipe.part(Tokenizer), recipe)
        unlabelled = corpus.withColumns({"role": F.lit("text"), "gold": F.array().cast("array<int>")})
        export_shards(unlabelled, vocabulary.token_ids, folder / "shards", tasks)
        log.info("Training word2vec for %s words", f"{len(vocabulary.words):,}")
        files = parquet_files(folder / "shards" / "role=text")
        return Embedding(vocabulary, train_word2vec(files, len(vocabulary), recipe))
