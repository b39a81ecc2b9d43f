"""From pinned tables to labels and token shards."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.cases import case_columns
from medcode_spark.lakehouse.encounters import ARROW_BATCH_LIMITS, task_count, with_lengths, with_notes
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.manifest import Manifest, SavedSettings
from medcode_spark.progress import log
from medcode_spark.records import Case, Code
from medcode_spark.storage import Location
from medcode_spark.training.datasets.export import Encode, export_shards
from medcode_spark.training.datasets.labels import (
    LabelSet,
    choose_labels,
    collect_cases,
    labelled,
    training_codes,
    with_gold,
    with_roles,
)
from medcode_spark.training.datasets.top_codes import USUAL_TOP, most_frequent, narrowed
from medcode_spark.training.recipe import ShardRecipe, WordNetworkRecipe
from medcode_spark.training.shards import Shard, deal_shards

_CHARS_A_FILE = 64_000_000
_LEAST_SAMPLE, _SAMPLE_CHARS = 500, 20_000_000


@dataclass(frozen=True, repr=False)
class TrainingDataset:
    """The labelled encounters of a snapshot, checked and counted."""

    snapshot: Snapshot
    recipe: ShardRecipe
    labels: LabelSet
    top_codes: tuple[Code, ...]
    encounters: DataFrame
    billed: DataFrame
    counts: dict[str, int]
    chars: int
    synthetic: bool

    @classmethod
    def select(cls, snapshot: Snapshot, recipe: ShardRecipe) -> "TrainingDataset":
        def choose(encounters: DataFrame, systems: Sequence[str] | None) -> tuple[DataFrame, LabelSet]:
            roles = with_roles(encounters, recipe.splits).where("role != 'background'")
            with_text = with_lengths(roles, snapshot["notes"], recipe.categories)
            return with_text, choose_labels(with_text, billed, snapshot["code_titles"], systems)

        billed = training_codes(snapshot, recipe.use_decisions)
        with_text, labels = choose(snapshot["encounters"], recipe.systems)
        top = most_frequent(snapshot, labels.systems, recipe.splits, recipe.top_codes or USUAL_TOP)
        if recipe.top_codes:
            listed, billed = narrowed(snapshot, billed, top, recipe.top_codes)
            with_text, labels = choose(listed, None)  # the top codes may all be of one system
        if isinstance(recipe, WordNetworkRecipe) and recipe.new_codes:
            labels = labels.with_new(recipe.new_codes, snapshot["code_titles"])
        encounters = labelled(with_text, billed, labels.systems)
        groups = encounters.groupBy("role").agg(
            F.count("*").alias("encounters"),
            F.sum("chars").alias("chars"),
            F.max(F.col("source") == "synthetic").alias("synthetic"),
        )
        rows = groups.collect()
        counts = {row.role: row.encounters for row in rows}
        if "dev" not in counts:
            fix = "Ingest more" if "dev" in recipe.splits else "Hold out patients with --set splits=[train,dev]"
            raise MedcodeError(f"No held-out encounter has text and billed codes, so nothing can stop training. {fix}.")
        chars, synthetic = sum(row.chars for row in rows), any(row.synthetic for row in rows)
        ids = encounters.select("encounter_id", "patient_id", "role")
        return cls(snapshot, recipe, labels, top, ids, billed, counts, chars, synthetic)

    @property
    def codes(self) -> tuple[Code, ...]:
        """The labels, then the codes that only the held-out encounters have."""
        return self.labels.labels + self.labels.unseen

    @cached_property
    def cases(self) -> list[Case]:
        """A sample of the training encounters."""
        size = max(_LEAST_SAMPLE, _SAMPLE_CHARS * sum(self.counts.values()) // self.chars)
        sample = self.encounters.where("role = 'train'").orderBy(F.xxhash64("encounter_id")).limit(size)
        billed = self.billed.where(F.col("system").isin(*self.labels.systems)).groupBy("encounter_id")
        codes = billed.agg(F.collect_list(F.array("system", "code")).alias("codes"))
        ids = case_columns(self.snapshot["encounters"].join(sample, "encounter_id", "semi"), self.snapshot["patients"])
        texts = with_notes(ids, self.snapshot["notes"], self.recipe.categories, 1)
        return collect_cases(texts.join(codes, "encounter_id", "left"))

    @property
    def prior(self) -> np.ndarray:
        """Each label's share of the training encounters, kept above 0 and below 1."""
        return np.array(self.labels.counts, np.float32).clip(0.5) / (self.counts["train"] + 1)

    def with_notes(self) -> DataFrame:
        tasks = task_count(self.snapshot.tables.spark, self.chars)
        return with_notes(self.encounters, self.snapshot["notes"], self.recipe.categories, tasks)

    def export(self, encode: Encode, folder: Location, ranks: int) -> tuple[list[Shard], list[Shard]]:
        """Writes shards into `folder`. Returns each rank's, for training and held out."""
        log.info("Exporting %d training and %d held-out encounters", self.counts["train"], self.counts["dev"])
        files = ranks * math.ceil(self.chars / _CHARS_A_FILE / ranks)
        with session_settings(self.snapshot.tables.spark, ARROW_BATCH_LIMITS):
            export_shards(with_gold(self.with_notes(), self.billed, self.codes), encode, folder, files)
        train, dev = (deal_shards(folder / f"role={role}", ranks) for role in ("train", "dev"))
        if not (train[0].rows and dev[0].rows):
            raise MedcodeError("The labelled notes hold no words, only punctuation or long numbers. Check the export.")
        return train, dev

    def manifest(self, settings: SavedSettings, threshold: float, requirements: tuple[str, ...] = ()) -> Manifest:
        return Manifest(
            kind=self.recipe.kind,
            systems=self.labels.systems,
            threshold=threshold,
            settings=settings,
            requirements=requirements,
            labels=self.labels.labels,
            descriptions=self.labels.titles,
            top_codes=self.top_codes,
        )
