"""From pinned tables to the job that the training loop runs."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.corpus.encounters import ARROW_BATCH_LIMITS, task_count, with_lengths, with_notes, with_roles
from medcode_spark.corpus.labels import LabelSet, choose_labels, labelled, with_gold
from medcode_spark.corpus.shards import export_shards
from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.models.mvc import Mvc
from medcode_spark.models.mvc_settings import MvcSettings
from medcode_spark.progress import log
from medcode_spark.recipes.kinds import MvcRecipe
from medcode_spark.storage import Location
from medcode_spark.text.vocabulary import Vocabulary
from medcode_spark.training.embedding import Embedding
from medcode_spark.training.job import TrainingJob
from medcode_spark.training.settings import LoopSettings
from medcode_spark.training.shards import deal_shards

TRAINING_TABLES = ("notes", "encounters", "billed_codes", "code_titles")
_CHARS_A_FILE = 64_000_000
_TITLE_TOKENS = 48


@dataclass(frozen=True, repr=False)
class TrainingData:
    """The labelled encounters of a snapshot, checked and counted."""

    snapshot: Snapshot
    recipe: MvcRecipe
    labels: LabelSet
    encounters: DataFrame
    counts: dict[str, int]
    chars: int
    synthetic: bool

    @classmethod
    def select(cls, snapshot: Snapshot, recipe: MvcRecipe) -> "TrainingData":
        billed = snapshot["billed_codes"]
        roles = with_roles(snapshot["encounters"], recipe.splits).where("role != 'background'")
        with_text = with_lengths(roles, snapshot["notes"], recipe.categories)
        labels = choose_labels(with_text, billed, snapshot["code_titles"], recipe.systems)
        encounters = labelled(with_text, billed, labels.systems)
        groups = encounters.groupBy("role").agg(
            F.count("*").alias("encounters"),
            F.sum("chars").alias("chars"),
            F.max(F.col("source") == "synthetic").alias("synthetic"),
        )
        rows = groups.collect()
        counts = {row.role: row.encounters for row in rows}
        if "dev" not in counts:
            fix = (
                "Ingest more" if "dev" in recipe.splits else "Hold out training patients with --set splits=[train,dev]"
            )
            raise MedcodeError(f"No held-out encounter has text and billed codes, so nothing can stop training. {fix}.")
        chars, synthetic = sum(row.chars for row in rows), any(row.synthetic for row in rows)
        return cls(snapshot, recipe, labels, encounters.select("encounter_id", "role"), counts, chars, synthetic)

    def export(self, embedding: Embedding, folder: Location, checkpoint: Location) -> tuple[TrainingJob, int]:
        """Writes shards into `folder`. Returns the job, and the length of the longest training input."""
        spark, recipe, codes = (self.snapshot.tables.spark, self.recipe, self.labels.labels + self.labels.unseen)
        log.info("Exporting %d training and %d held-out encounters", self.counts["train"], self.counts["dev"])
        corpus = with_notes(self.encounters, self.snapshot["notes"], recipe.categories, task_count(spark, self.chars))
        files = recipe.workers * math.ceil(self.chars / _CHARS_A_FILE / recipe.workers)
        with session_settings(spark, ARROW_BATCH_LIMITS):
            export_shards(with_gold(corpus, self.snapshot["billed_codes"], codes), embedding.vocabulary, folder, files)
        train, dev = (deal_shards(folder / f"role={role}", recipe.workers) for role in ("train", "dev"))
        if not (train[0].rows and dev[0].rows):
            raise MedcodeError("The labelled notes hold no words, only punctuation or long numbers. Check the export.")
        written = spark.read.parquet((folder / "role=train").glob_escaped)
        longest = min(written.selectExpr("max(length(tokens)) DIV 4").collect()[0][0], recipe.segment_tokens)
        prior = torch.tensor(self.labels.counts) / (self.counts["train"] + 1)
        job = TrainingJob(
            settings=recipe.part(LoopSettings),
            network=partial(Mvc, recipe.part(MvcSettings), dimensions=recipe.dimensions, prior=prior, longest=longest),
            vectors=embedding.vectors,
            titles=_encode_titles(self.labels, embedding.vocabulary),
            codes=codes,
            train=train,
            dev=dev,
            checkpoint=checkpoint,
        )
        return job, longest


def _encode_titles(labels: LabelSet, vocabulary: Vocabulary) -> np.ndarray:
    titles = np.zeros((len(labels.titles), _TITLE_TOKENS), np.int32)
    for row, title in zip(titles, labels.titles, strict=True):
        ids = vocabulary.encode([title or ""]).ids[:_TITLE_TOKENS]
        row[: len(ids)] = ids
    return titles
