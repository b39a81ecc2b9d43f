"""From pinned tables to a `Corpus` in the driver's memory."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.cases import case_columns, current_mentions, with_truth
from medcode_spark.lakehouse.encounters import task_count, with_lengths, with_notes
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.progress import log
from medcode_spark.records import Code
from medcode_spark.training.corpus import Corpus
from medcode_spark.training.datasets.labels import choose_labels, collect_cases, labelled, training_codes
from medcode_spark.training.recipe import InMemoryRecipe


@dataclass(frozen=True, repr=False)
class Selection:
    """The labelled encounters of a recipe's splits, counted. Reads no note text."""

    snapshot: Snapshot
    recipe: InMemoryRecipe
    systems: tuple[str, ...]
    encounters: DataFrame
    count: int = 0
    chars: int = 0
    mentions: int = 0
    synthetic: bool = False

    @classmethod
    def of(cls, snapshot: Snapshot, recipe: InMemoryRecipe) -> "Selection":
        billed, notes = training_codes(snapshot, recipe.use_decisions), snapshot["notes"]
        chosen = snapshot["encounters"].where(F.col("split").isin(*recipe.splits)).withColumn("role", F.lit("train"))
        with_text = with_lengths(chosen, notes, recipe.categories)
        systems = choose_labels(with_text, billed, snapshot["code_titles"], recipe.systems).systems
        encounters = labelled(with_text, billed, systems)
        count, chars, synthetic = encounters.agg(
            F.count("*"), F.sum("chars"), F.max(F.col("source") == "synthetic")
        ).collect()[0]
        mentions = current_mentions(snapshot["mentions"], notes, systems).join(encounters, "encounter_id", "semi")
        return cls(snapshot, recipe, systems, encounters, count, chars, mentions.count(), synthetic)

    def gather(self) -> Corpus:
        snapshot, limit = self.snapshot, self.recipe.max_chars
        if self.chars > limit:
            raise MedcodeError(
                f"The training notes have {self.chars:,} characters, and {self.recipe.kind} holds at most {limit:,} "
                "in memory. Train mvc-rlda, narrow `splits` or `categories`, or raise `max_chars`."
            )
        own = snapshot["code_titles"].where(F.col("system").isin(*self.systems)).collect()
        titles = {Code(row.system, row.code): row.title for row in own}
        if not self.count:
            return Corpus(self.systems, (), (), titles)
        log.info("Reading %s training encounters with %s mentions", f"{self.count:,}", f"{self.mentions:,}")
        mentions = current_mentions(snapshot["mentions"], snapshot["notes"], self.systems)
        billed = training_codes(snapshot, self.recipe.use_decisions)
        cases = with_truth(self._with_notes(self.encounters), billed, mentions, self.systems)
        background = with_lengths(
            snapshot["encounters"].where("split = 'background'"), snapshot["notes"], self.recipe.categories
        )
        so_far = F.sum("chars").over(Window.partitionBy("split").orderBy(F.xxhash64("encounter_id"), "encounter_id"))
        sample = background.withColumn("so_far", so_far).where(F.col("so_far") <= limit)
        return Corpus(
            self.systems, collect_cases(cases), collect_cases(self._with_notes(sample)), titles, self.synthetic
        )

    def _with_notes(self, encounters: DataFrame) -> DataFrame:
        tasks = task_count(self.snapshot.tables.spark, self.chars)
        ids = case_columns(encounters, self.snapshot["patients"])
        return with_notes(ids, self.snapshot["notes"], self.recipe.categories, tasks)


def select_corpus(snapshot: Snapshot, recipe: InMemoryRecipe) -> Corpus:
    return Selection.of(snapshot, recipe).gather()
