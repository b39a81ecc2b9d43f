"""Trains a coder that finds mentions: Spark gathers the cases, and the driver fits them."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from medcode_spark.codes.systems import DEFAULT_SYSTEMS
from medcode_spark.corpus.encounters import task_count, with_lengths, with_notes
from medcode_spark.corpus.labels import choose_labels, labelled
from medcode_spark.errors import MedcodeError
from medcode_spark.fitting.corpus import Corpus, Fitted
from medcode_spark.fitting.fitters import fit
from medcode_spark.lakehouse.cases import as_case, current_mentions, with_truth
from medcode_spark.lakehouse.tables import Snapshot, Tables
from medcode_spark.manifest import Manifest
from medcode_spark.pipelines.trained import TrainingSummary, running, store, training_codes
from medcode_spark.progress import log
from medcode_spark.recipes.kinds import CaseRecipe, EnsembleRecipe, LinkerRecipe
from medcode_spark.recipes.recipe import load_members
from medcode_spark.records import Case, Code
from medcode_spark.registry.lookup import open_registry
from medcode_spark.text.familiarity import Profile
from medcode_spark.text.tokenizer import Tokenizer

CASE_TABLES = ("notes", "encounters", "billed_codes", "mentions", "code_titles", "decisions")


@dataclass(frozen=True, repr=False)
class Selection:
    """The labelled encounters of a recipe's splits, counted. Reads no note text."""

    snapshot: Snapshot
    recipe: CaseRecipe
    systems: tuple[str, ...]
    encounters: DataFrame
    count: int = 0
    chars: int = 0
    mentions: int = 0
    synthetic: bool = False

    @classmethod
    def of(cls, snapshot: Snapshot, recipe: CaseRecipe) -> "Selection":
        billed, notes = training_codes(snapshot, recipe.use_decisions), snapshot["notes"]
        chosen = snapshot["encounters"].where(F.col("split").isin(*recipe.splits)).withColumn("role", F.lit("train"))
        with_text = with_lengths(chosen, notes, recipe.categories)
        # Where codes exist but none is selected, a setting is mistyped, and `choose_labels` says so.
        if isinstance(recipe, LinkerRecipe) and (recipe.titles_only or billed.isEmpty()):
            return cls(snapshot, recipe, recipe.systems or DEFAULT_SYSTEMS, with_text.limit(0))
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
        return Corpus(self.systems, _collect(cases), _collect(self._with_notes(sample)), titles)

    def _with_notes(self, encounters: DataFrame) -> DataFrame:
        tasks = task_count(self.snapshot.tables.spark, self.chars)
        ids = encounters.select("encounter_id", "patient_id")
        return with_notes(ids, self.snapshot["notes"], self.recipe.categories, tasks)


def train_on_cases(tables: Tables, recipe: CaseRecipe, name: str) -> TrainingSummary:
    snapshot, registry = tables.snapshot(CASE_TABLES), open_registry(tables.lakehouse)
    data = Selection.of(snapshot, recipe)
    corpus, described = data.gather(), recipe.model_dump(mode="json")
    versions = {f"table_version.{table}": number for table, number in snapshot.versions.items()}
    run_id = registry.start_run(name, described | versions | {"synthetic": data.synthetic})
    with running(registry, run_id):
        fitted = _fit(corpus, recipe)
        provenance = {
            "categories": recipe.categories,
            "recipe": described,
            "splits": recipe.splits if corpus.cases else (),
            "table_versions": dict(snapshot.versions),
            "synthetic": data.synthetic,
            "profile": _profile(corpus, fitted.manifest, recipe.min_patients),
        }
        model = store(snapshot, fitted.manifest.model_copy(update=provenance), fitted.files)
        registry.log_metrics(run_id, fitted.metrics)
        for key, curve in fitted.curves.items():
            for epoch, value in enumerate(curve, 0 if key == "perplexity" else 1):
                registry.log_metrics(run_id, {key: value}, epoch)
        version, champion = registry.register(run_id, name, model)
    return TrainingSummary(
        name=name,
        version=version,
        champion=champion,
        kind=recipe.kind,
        digest=model.name,
        path=model.uri,
        run_id=run_id,
        labels=len(fitted.manifest.labels),
        train_encounters=data.count,
        threshold=fitted.manifest.threshold,
        metrics=dict(fitted.metrics),
        curves={key: list(curve) for key, curve in fitted.curves.items()},
        notes=tuple(fitted.notes),
        synthetic=data.synthetic,
    )


def _profile(corpus: Corpus, manifest: Manifest, min_patients: int) -> Profile:
    if not corpus.cases:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        words = Tokenizer().word_counts("\n".join([*filter(None, manifest.descriptions), *ENGLISH_STOP_WORDS]))
        return Profile(words=tuple(sorted(words)))
    texts = ((case.patient_id, note.text) for case in corpus.cases for note in case.encounter.notes)
    return Profile.of(texts, min_patients, sum(len(case.codes) for case in corpus.cases) / len(corpus.cases))


def _fit(corpus: Corpus, recipe: CaseRecipe) -> Fitted:
    if not isinstance(recipe, EnsembleRecipe):
        return fit(recipe.kind, corpus, recipe)
    from medcode_spark.fitting.ensemble import fit_ensemble

    return fit_ensemble(corpus, [(member.kind, member) for member in load_members(recipe)], recipe.folds, recipe.seed)


def _collect(encounters: DataFrame) -> list[Case]:
    return sorted(map(as_case, encounters.collect()), key=lambda case: case.encounter.encounter_id)
