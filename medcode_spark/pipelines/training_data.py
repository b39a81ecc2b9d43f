"""From pinned tables to labels and token shards."""

import math
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.coders.words import Packed
from medcode_spark.corpus.encounters import ARROW_BATCH_LIMITS, task_count, with_lengths, with_notes, with_roles
from medcode_spark.corpus.labels import LabelSet, choose_labels, labelled, with_gold
from medcode_spark.corpus.shards import export_shards
from medcode_spark.corpus.top_codes import USUAL_TOP, most_frequent, narrowed
from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.manifest import Manifest
from medcode_spark.pipelines.trained import store, training_codes
from medcode_spark.progress import log
from medcode_spark.recipes.kinds import NetworkRecipe, ShardRecipe
from medcode_spark.records import Code
from medcode_spark.storage import Location
from medcode_spark.text.familiarity import Profile
from medcode_spark.text.vocabulary import Vocabulary
from medcode_spark.training.shards import Shard, deal_shards

TRAINING_TABLES = ("notes", "encounters", "billed_codes", "code_titles", "subsets", "decisions")
_CHARS_A_FILE = 64_000_000
_LEAST_PROFILED, _PROFILED_CHARS = 500, 20_000_000


@dataclass(frozen=True, repr=False)
class TrainingData:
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
    def select(cls, snapshot: Snapshot, recipe: ShardRecipe) -> "TrainingData":
        def choose(encounters: DataFrame, billed: DataFrame) -> tuple[DataFrame, LabelSet]:
            roles = with_roles(encounters, recipe.splits).where("role != 'background'")
            with_text = with_lengths(roles, snapshot["notes"], recipe.categories)
            systems = recipe.systems if billed is everything else None  # the top codes may all be of one system
            return with_text, choose_labels(with_text, billed, snapshot["code_titles"], systems)

        billed = everything = training_codes(snapshot, recipe.use_decisions)
        with_text, labels = choose(snapshot["encounters"], billed)
        top = most_frequent(snapshot, labels.systems, recipe.splits, recipe.top_codes or USUAL_TOP)
        if recipe.top_codes:
            listed, billed = narrowed(snapshot, billed, top, recipe.top_codes)
            with_text, labels = choose(listed, billed)
        if isinstance(recipe, NetworkRecipe) and recipe.new_codes:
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
            fix = (
                "Ingest more" if "dev" in recipe.splits else "Hold out training patients with --set splits=[train,dev]"
            )
            raise MedcodeError(f"No held-out encounter has text and billed codes, so nothing can stop training. {fix}.")
        chars, synthetic = sum(row.chars for row in rows), any(row.synthetic for row in rows)
        ids = encounters.select("encounter_id", "patient_id", "role")
        return cls(snapshot, recipe, labels, top, ids, billed, counts, chars, synthetic)

    @property
    def codes(self) -> tuple[Code, ...]:
        """The labels, then the codes that only the held-out encounters have."""
        return self.labels.labels + self.labels.unseen

    @property
    def parameters(self) -> dict[str, object]:
        """For the run's record."""
        versions = {f"table_version.{table}": number for table, number in self.snapshot.versions.items()}
        return self.recipe.model_dump(mode="json") | versions | {"synthetic": self.synthetic}

    def with_notes(self) -> DataFrame:
        tasks = task_count(self.snapshot.tables.spark, self.chars)
        return with_notes(self.encounters, self.snapshot["notes"], self.recipe.categories, tasks)

    def export(self, vocabulary: Vocabulary, folder: Location, ranks: int) -> tuple[list[Shard], list[Shard]]:
        """Writes shards into `folder`. Returns each rank's, for training and held out."""
        log.info("Exporting %d training and %d held-out encounters", self.counts["train"], self.counts["dev"])
        files = ranks * math.ceil(self.chars / _CHARS_A_FILE / ranks)
        with session_settings(self.snapshot.tables.spark, ARROW_BATCH_LIMITS):
            export_shards(with_gold(self.with_notes(), self.billed, self.codes), vocabulary, folder, files)
        train, dev = (deal_shards(folder / f"role={role}", ranks) for role in ("train", "dev"))
        if not (train[0].rows and dev[0].rows):
            raise MedcodeError("The labelled notes hold no words, only punctuation or long numbers. Check the export.")
        return train, dev

    def save(self, packed: Packed, threshold: float) -> Location:
        recipe, (settings, files) = self.recipe, packed
        manifest = Manifest(
            kind=recipe.kind,
            systems=self.labels.systems,
            categories=recipe.categories,
            threshold=threshold,
            settings=settings,
            recipe=recipe.model_dump(mode="json"),
            splits=recipe.splits,
            table_versions=dict(self.snapshot.versions),
            synthetic=self.synthetic,
            labels=self.labels.labels,
            descriptions=self.labels.titles,
            top_codes=self.top_codes,
            profile=self._profile(),
        )
        return store(self.snapshot, manifest, files)

    def _profile(self) -> Profile:
        size = max(_LEAST_PROFILED, _PROFILED_CHARS * sum(self.counts.values()) // self.chars)
        sample = self.encounters.where("role = 'train'").orderBy(F.xxhash64("encounter_id")).limit(size)
        rows = with_notes(sample, self.snapshot["notes"], self.recipe.categories, 1).select("patient_id", "texts")
        texts = ((patient, text) for patient, own in rows.collect() for text in own)
        return Profile.of(texts, self.recipe.min_patients, sum(self.labels.counts) / self.counts["train"])
