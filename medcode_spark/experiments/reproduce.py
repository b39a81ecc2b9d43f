"""Runs every experiment of the MVC-RLDA paper's Table 3, and sets the results beside the paper's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from medcode_spark.coders.recipes import load_each, load_recipe
from medcode_spark.defaults import PAPER_NAME, PAPER_SPLIT
from medcode_spark.experiments import paper
from medcode_spark.experiments.statistics import describe_splits
from medcode_spark.experiments.train_once import train_once
from medcode_spark.inference.assessment import ASSESSED_TABLES, assess, require_split
from medcode_spark.lakehouse.encounters import ARROW_BATCH_LIMITS, task_count, with_notes
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Snapshot, Tables
from medcode_spark.progress import log
from medcode_spark.registry.store import check_name
from medcode_spark.report.page import Cell, ReportTable
from medcode_spark.report.publish import publish, report_file
from medcode_spark.storage import PathLike
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.training.datasets.sharded import TrainingDataset
from medcode_spark.training.datasets.top_codes import USUAL_TOP, narrowed
from medcode_spark.training.protocol import TRAINING_TABLES
from medcode_spark.training.recipe import WordRecipe

_HOW_IT_IS_RUN = {"workers", "engine", "word2vec_threads", "seed", "checkpoint_steps"}


@dataclass(frozen=True)
class PaperRow:
    set: str
    name: str
    """A split in Table 1, and a method in Table 3."""
    ours: dict[str, float]
    paper: dict[str, float]


@dataclass(frozen=True)
class Reproduction:
    split: str
    caveat: str | None
    """None if the sets have the paper's sizes, and the settings are its own."""
    sets: list[PaperRow]
    all_codes: list[PaperRow]
    """In percent, as is `top_codes`."""
    top_codes: list[PaperRow]
    report: str | None = None


def reproduce(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    *,
    name: str = PAPER_NAME,
    settings: Mapping[str, Any] | None = None,
    split: str = PAPER_SPLIT,
    report: PathLike | None = None,
) -> Reproduction:
    """Run the experiments of the MVC-RLDA paper's Table 3. A second run goes on where the first stopped.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        name: What the models' names start with.
        settings: Overrides, each for every recipe that has that setting.
        split: The split to score.
        report: The report's HTML file. By default it goes to the lakehouse's `reports` folder.

    Returns:
        Our figures beside the paper's, with a caveat if the data or the settings differ from its own.
    """
    tables, file = Tables(spark, Lakehouse.at(lakehouse).require()), report_file(report)
    shipped = [load_recipe(one.recipe, paper.SETS[one.set]) for one in paper.TABLE_3]
    recipes = dict(zip(paper.TABLE_3, load_each(shipped, settings or {}, "reproduce"), strict=True))
    check_name(name)
    require_split(tables, split)
    snapshot, sets = tables.snapshot({*TRAINING_TABLES, *ASSESSED_TABLES}), []
    for set_name, recipe in {one.set: recipe for one, recipe in recipes.items()}.items():
        log.info("Counting the %s set", set_name)
        assert isinstance(recipe, WordRecipe)
        sets += _statistics(snapshot, set_name, recipe)

    all_codes, top_codes, assessed = [], [], []
    for one, recipe in recipes.items():
        model = train_once(tables, recipe, f"{name}-{one.name}")
        assessed.append(own := assess(snapshot, model, split, guidelines=False))
        if not own.evaluation.top:
            all_codes.append(_row(one, own.evaluation.metrics, paper.ALL_CODES, one.all_codes))
            own = assess(snapshot, model, split, USUAL_TOP, guidelines=False)
        top_codes.append(_row(one, own.evaluation.metrics, paper.TOP_CODES, one.top_codes))

    same_data = all(abs(row.ours["encounters"] / row.paper["encounters"] - 1) < 0.01 for row in sets)
    changed = sorted(set(settings or {}) - _HOW_IT_IS_RUN) + ([] if split == PAPER_SPLIT else ["the split"])
    caveat = f"This run differs from the paper's in {', '.join(changed)}." if changed else None
    if own.evaluation.synthetic or not same_data:
        kind = "synthetic" if own.evaluation.synthetic else "not MIMIC-III in its published split"
        caveat = f"This data is {kind}, so our figures cannot be compared with the paper's."
    result = Reproduction(split, caveat, sets, all_codes, top_codes)
    return replace(result, report=publish(tables.lakehouse, assessed[::-1], file, as_tables(result)))


def as_tables(result: Reproduction) -> list[ReportTable]:
    def table(title: str, note: str, second: str, columns: Mapping[str, str], rows: Sequence[PaperRow]) -> ReportTable:
        def shown(value: float | None) -> str:
            return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.2f}"

        cells = [
            [Cell(row.set), Cell(row.name), *(Cell(shown(row.ours.get(k)), shown(row.paper.get(k))) for k in columns)]
            for row in rows
        ]
        return ReportTable(title, f"{note} {result.caveat or ''}", ["Set", second, *columns.values()], cells, 2)

    counts = {key: key.replace("_", " ").capitalize() for key in paper.STATISTICS}
    scores = "Ours, then the paper's on MIMIC-III, in percent. F1 is at 0.5."
    older = "Macro-F1 here is the older definition that the paper uses: the F1 of mean precision and mean recall."
    return [
        table("Table 1: the sets", "Ours, then the paper's on MIMIC-III.", "Split", counts, result.sets),
        table("Table 3: all codes", scores, "Method", paper.ALL_CODES, result.all_codes),
        table("Table 3: the most frequent codes", f"{scores} {older}", "Method", paper.TOP_CODES, result.top_codes),
    ]


def _row(
    one: paper.Experiment, metrics: Mapping[str, float], keys: Mapping[str, str], theirs: Sequence[float]
) -> PaperRow:
    ours = {key: 100 * metrics[key] for key in keys if key in metrics}
    return PaperRow(one.set, one.method, ours, dict(zip(keys, theirs, strict=False)))


def _statistics(snapshot: Snapshot, name: str, recipe: WordRecipe) -> list[PaperRow]:
    spark, data = snapshot.tables.spark, TrainingDataset.select(snapshot, recipe)
    listed = (
        narrowed(snapshot, data.billed, data.top_codes, recipe.top_codes)[0]
        if recipe.top_codes
        else snapshot["encounters"]
    )
    billed = data.billed.where(F.col("system").isin(*data.labels.systems))
    chosen = listed.where(F.col("split").isin("train", "dev", "test")).join(billed, "encounter_id", "semi")
    tasks = task_count(spark, data.chars)
    with session_settings(spark, ARROW_BATCH_LIMITS):
        texts = with_notes(chosen.select("encounter_id", "split"), snapshot["notes"], recipe.categories, tasks)
        ours = describe_splits(texts, billed, recipe.part(Tokenizer))
    return [
        PaperRow(name, split, ours[split], dict(zip(paper.STATISTICS, theirs, strict=True)))
        for (own, split), theirs in paper.TABLE_1.items()
        if own == name and split in ours
    ]
