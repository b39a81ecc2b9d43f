"""Scores a model against the billed codes of one split."""

from dataclasses import dataclass
from functools import partial

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from medcode_spark.coders.manifest import copy_model
from medcode_spark.coders.model import Model
from medcode_spark.corpus.encounters import ARROW_BATCH_LIMITS, task_count, with_lengths, with_notes
from medcode_spark.corpus.labels import labelled
from medcode_spark.errors import MedcodeError
from medcode_spark.inference.judging import Judge
from medcode_spark.inference.udfs import judge
from medcode_spark.lakehouse.cases import current_mentions, with_truth
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.pipelines.models import resolve_model
from medcode_spark.progress import log
from medcode_spark.records import Code
from medcode_spark.storage import PathLike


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


def evaluate(spark: SparkSession, lakehouse: LakehouseLike, model: PathLike, *, split: str = "dev") -> Evaluation:
    """Metrics over the split's encounters that have both text and billed codes."""
    place = Lakehouse.at(lakehouse).require()
    name, folder = resolve_model(model, place)
    loaded = Model.load(folder)
    manifest = loaded.manifest
    snapshot = Tables(spark, place).snapshot(["notes", "encounters", "billed_codes", "mentions"])
    billed, notes = snapshot["billed_codes"], snapshot["notes"]
    with_text = with_lengths(snapshot["encounters"].where(F.col("split") == split), notes, manifest.categories)
    encounters = labelled(with_text, billed, manifest.systems)
    gold = billed.where(F.col("system").isin(*manifest.systems)).join(encounters, "encounter_id", "semi")
    gold_codes = {Code(*row) for row in gold.select("system", "code").distinct().collect()}
    if not gold_codes:
        raise MedcodeError(
            f"No encounter in the split {split!r} has both text and {' or '.join(manifest.systems)} codes. "
            '`medcode sql "SELECT DISTINCT split FROM encounters"` lists the splits.'
        )
    lacked = sorted(gold_codes - set(manifest.labels))
    uses = billed.join(snapshot["encounters"], "encounter_id").groupBy("system", "code").agg(F.collect_set("split"))
    splits_of = {Code(system, code): set(splits) for system, code, splits in uses.collect()}
    known = {code for code, splits in splits_of.items() if splits & {"train", "dev"}}
    seen = {code for code, splits in splits_of.items() if splits & set(manifest.splits)}
    make_judge = partial(Judge, lacked=lacked, known=known, seen=seen)
    chars, synthetic = encounters.agg(F.sum("chars"), F.max(F.col("source") == "synthetic")).collect()[0]
    log.info("Scoring %s on %s", name, split)
    ids = encounters.select("encounter_id", "patient_id")
    inputs = with_notes(ids, notes, manifest.categories, task_count(spark, chars))
    cases = with_truth(
        inputs, billed, current_mentions(snapshot["mentions"], notes, manifest.systems), manifest.systems
    )
    total = make_judge(loaded)
    with session_settings(spark, ARROW_BATCH_LIMITS):
        judge(cases, copy_model(folder, place.models), make_judge, total)
    caveat = None
    if split in manifest.splits:
        caveat = "The model was trained on this split."
    elif split == "dev" and manifest.kind == "mvc":
        caveat = "This split also chose the model's epoch and threshold."
    modes = total.task.metrics()
    metrics = modes["all"] | total.tally.metrics()
    return Evaluation(
        name, split, total.tally.encounters, manifest.threshold, metrics, len(lacked), synthetic, caveat, modes
    )
