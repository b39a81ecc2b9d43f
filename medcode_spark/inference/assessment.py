"""Scores one model against the billed codes of one split."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.coders.families import family_of
from medcode_spark.coders.model import Model
from medcode_spark.codes.releases import Calendar
from medcode_spark.codes.titles import title_of
from medcode_spark.errors import MedcodeError
from medcode_spark.evaluation.bootstrap import interval
from medcode_spark.evaluation.scorecard import Scorecard
from medcode_spark.inference.evaluator import Evaluator
from medcode_spark.inference.udfs import accumulate_metrics
from medcode_spark.lakehouse.cases import case_columns, current_mentions, with_truth
from medcode_spark.lakehouse.encounters import ARROW_BATCH_LIMITS, task_count, with_lengths, with_notes
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Snapshot, Tables
from medcode_spark.manifest import Manifest, copy_model
from medcode_spark.progress import log
from medcode_spark.records import Code
from medcode_spark.registry.lookup import resolve_model
from medcode_spark.storage import PathLike
from medcode_spark.training.datasets.labels import labelled
from medcode_spark.training.datasets.top_codes import most_frequent, narrowed

ASSESSED_TABLES = ("notes", "encounters", "patients", "billed_codes", "mentions", "subsets")


@dataclass(frozen=True)
class Evaluation:
    model: str
    split: str
    encounters: int
    threshold: float
    metrics: dict[str, float]
    codes_the_model_lacks: int
    """Billed in this split and counted as misses."""
    synthetic: bool
    caveat: str | None
    modes: dict[str, dict[str, float]]
    """The CodiEsp task's metrics for `all` codes, for those of `train_dev`, and by `category`."""
    intervals: dict[str, tuple[float, float]]
    """At 95%, from resampling patients."""
    top: int | None
    """How many of the most frequent codes were scored; None for all codes."""
    guidelines: bool = True
    """The metrics at the threshold are of the final set that the guidelines give."""
    report: str | None = None


@dataclass(frozen=True, repr=False)
class Assessment:
    evaluation: Evaluation
    card: Scorecard
    manifest: Manifest


def assess(
    snapshot: Snapshot,
    model: PathLike,
    split: str,
    top: int | None = None,
    *,
    among: tuple[DataFrame, Sequence[str]] | None = None,
    guidelines: bool = True,
) -> Assessment:
    """Over the split's encounters that have both text and billed codes. A model of the top codes is scored on those.

    `among` sets the encounters, with their `chars`, and the systems instead, whatever the model reads or knows.
    """
    spark, place = snapshot.tables.spark, snapshot.tables.lakehouse
    name, folder = resolve_model(model, place)
    loaded = Model.load(folder)
    manifest, notes = loaded.manifest, snapshot["notes"]
    listed, billed, only = snapshot["encounters"], snapshot["billed_codes"], None
    systems = among[1] if among else manifest.systems
    mentions = current_mentions(snapshot["mentions"], notes, systems)
    if not among and (top := top or manifest.recipe.get("top_codes")):
        only = manifest.top_codes[:top]
        if len(only) < top:
            only = most_frequent(snapshot, manifest.systems, manifest.splits or ["train"], top)
        listed, billed = narrowed(snapshot, billed, only, top)
        mentions = mentions.join(billed, ["encounter_id", "system", "code"], "semi")
    with_text = with_lengths(listed.where(F.col("split") == split), notes, manifest.categories)
    encounters = among[0] if among else labelled(with_text, billed, systems)
    gold = billed.where(F.col("system").isin(*systems)).join(encounters, "encounter_id", "semi")
    gold_codes = {Code(*row) for row in gold.select("system", "code").distinct().collect()}
    if not gold_codes:
        raise MedcodeError(
            f"No encounter in the split {split!r} has both text and {' or '.join(manifest.systems)} codes. "
            '`medcode sql "SELECT DISTINCT split FROM encounters"` lists the splits.'
        )
    lacked, uses = sorted(gold_codes - set(manifest.labels)), defaultdict[str, Counter[Code]](Counter)
    for row in billed.join(listed, "encounter_id").groupBy("split", "system", "code").count().collect():
        uses[row.split][Code(row.system, row.code)] = row["count"]
    training = sum((uses[name] for name in manifest.splits), Counter[Code]())
    quartiles = F.array_distinct(F.percentile_approx("chars", [0.25, 0.5, 0.75]))
    totals = encounters.agg(F.sum("chars"), quartiles, F.max(F.col("source") == "synthetic"))
    chars, cuts, synthetic = totals.collect()[0]
    known = {*uses["train"], *uses["dev"]}
    calendar = Calendar.of(place.releases, manifest.systems)
    make_evaluator = partial(
        Evaluator,
        lacked=lacked,
        known=known,
        seen=set(training),
        only=only and set(only),
        cuts=cuts,
        calendar=calendar,
        guidelines=guidelines,
    )

    log.info("Scoring %s on %s", name, split)
    ids = case_columns(encounters, snapshot["patients"])
    inputs = with_notes(ids, notes, manifest.categories, task_count(spark, chars))
    if among and manifest.categories:  # an encounter with no note of these categories counts as all misses
        inputs = inputs.unionByName(ids.join(with_text, "encounter_id", "anti"), allowMissingColumns=True)
    total = make_evaluator(loaded)
    cases = with_truth(inputs, billed, mentions, systems)
    with session_settings(spark, ARROW_BATCH_LIMITS):
        accumulate_metrics(cases, copy_model(folder, place.models), make_evaluator, total)

    modes = total.task.metrics()
    card = _scorecard(name, manifest, total, modes["all"] | total.accumulator.metrics(), training)
    evaluation = Evaluation(
        model=name,
        split=split,
        encounters=card.encounters,
        threshold=manifest.threshold,
        metrics=dict(card.metrics),
        codes_the_model_lacks=len(lacked),
        synthetic=synthetic,
        caveat=_caveat(manifest, split),
        modes=modes,
        intervals={metric: interval(values) for metric, values in card.resampled.items()},
        top=top,
        guidelines=guidelines,
    )
    return Assessment(evaluation, card, manifest)


def require_split(tables: Tables, split: str) -> None:
    """Checked first, so that a mistyped name does not fail a job after hours of training."""
    present = sorted(name for (name,) in tables.read("encounters").select("split").distinct().collect())
    if split not in present:
        raise MedcodeError(f"There is no split {split!r}. Give --split one of: {', '.join(present)}.")


def _caveat(manifest: Manifest, split: str) -> str | None:
    if split in manifest.splits:
        return "The model was trained on this split."
    if split == "dev" and (chosen := family_of(manifest.kind).chosen_on_dev):
        return f"This split also chose the model's {chosen}."
    return None


def _scorecard(
    name: str, manifest: Manifest, total: Evaluator, metrics: dict[str, float], training: Counter[Code]
) -> Scorecard:
    counts = pd.DataFrame(total.accumulator.by_code()).astype(int).query("gold + assigned + assigned_at_half > 0")
    codes, titles = [total.codes[row] for row in counts.index], dict(enumerate(manifest.descriptions))
    counts["title"] = [titles.get(row) or title_of(code) or "" for row, code in zip(counts.index, codes, strict=True)]
    counts["training"] = [training[code] for code in codes]
    notes = ", ".join(manifest.categories or ["all notes"])
    return Scorecard(
        name=name,
        description=f"{manifest.kind}, {len(manifest.labels):,} codes, {notes}",
        encounters=total.accumulator.encounters,
        threshold=manifest.threshold,
        metrics=metrics,
        resampled=total.bootstrap.metrics(),
        curve=total.accumulator.curve(),
        calibration=total.calibration.by_length(),
        codes=counts.set_index(pd.MultiIndex.from_tuples(codes, names=Code._fields)),
    )
