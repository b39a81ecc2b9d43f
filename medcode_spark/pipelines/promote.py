"""Moves a name's champion to a candidate that is no worse, and back again."""

from dataclasses import dataclass

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from medcode_spark.defaults import PROMOTION_METRIC
from medcode_spark.errors import MedcodeError
from medcode_spark.evaluation.bootstrap import interval
from medcode_spark.inference.assessment import ASSESSED_TABLES, assess, require_split
from medcode_spark.lakehouse.encounters import with_lengths
from medcode_spark.lakehouse.lineage import training_patients
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.manifest import read_manifest
from medcode_spark.registry.lookup import open_registry
from medcode_spark.training.datasets.labels import labelled

METRICS = ("micro_f1", "map", "precision_at_5", "precision_at_8", "micro_precision", "micro_recall")


@dataclass(frozen=True)
class Promotion:
    promoted: bool
    candidate: str
    champion: str
    """As it was before."""
    metric: str
    candidate_score: float
    champion_score: float
    gain_interval: tuple[float, float]
    split: str
    encounters: int
    patients_left_out: int
    """Of the split's, because one of the models was trained on them."""
    synthetic: bool


def promote(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    candidate: str,
    *,
    split: str | None = None,
    metric: str = PROMOTION_METRIC,
) -> Promotion:
    """Make a version the champion if it is no worse on the patients that neither model was trained on.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        candidate: `NAME/version`, or `NAME` for its latest version.
        split: By default test, or dev where there is no test split.
        metric: The metric that must not be worse, one of `METRICS`.

    Returns:
        Whether it was promoted, both scores, and a 95% interval for the gain.
    """
    place = Lakehouse.at(lakehouse).require()
    if metric not in METRICS:
        raise MedcodeError(f"--metric must be one of {', '.join(METRICS)}.")
    registry, tables = open_registry(place), Tables(spark, place)
    new, new_folder = registry.resolve(candidate if {"@", "/"} & set(candidate) else f"{candidate}@latest")
    old, old_folder = registry.resolve(new.partition("/")[0])
    if new == old:
        raise MedcodeError(f"{new} is the champion already. Give another version, as NAME/version.")
    manifests = read_manifest(new_folder), read_manifest(old_folder)
    if lost := sorted(set(manifests[1].systems) - set(manifests[0].systems)):
        raise MedcodeError(f"{new} does not code {', '.join(lost)}, as {old} does. Give it a name of its own.")
    snapshot = tables.snapshot(ASSESSED_TABLES)
    split = split or ("dev" if snapshot["encounters"].where("split = 'test'").isEmpty() else "test")
    require_split(tables, split)
    with_text = with_lengths(snapshot["encounters"].where(F.col("split") == split), snapshot["notes"], None)
    in_split = labelled(with_text, snapshot["billed_codes"], manifests[0].systems)
    seen = training_patients(tables, manifests[0]).union(training_patients(tables, manifests[1]))
    held_out = in_split.join(seen, "patient_id", "anti")
    if held_out.isEmpty():
        raise MedcodeError(f"No billed patient in {split} is new to both {new} and {old}. Give another --split.")
    ours, theirs = (assess(snapshot, model, split, among=(held_out, manifests[0].systems)) for model in (new, old))
    scores = ours.card.metrics[metric], theirs.card.metrics[metric]
    if promoted := scores[0] >= scores[1]:
        registry.set_champion(new, replacing=old)
    return Promotion(
        promoted,
        new,
        old,
        metric,
        *scores,
        gain_interval=interval(ours.card.resampled[metric] - theirs.card.resampled[metric]),
        split=split,
        encounters=ours.card.encounters,
        patients_left_out=in_split.join(seen, "patient_id", "semi").select("patient_id").distinct().count(),
        synthetic=ours.evaluation.synthetic,
    )


def roll_back(lakehouse: LakehouseLike, name: str) -> str:
    """Make the version that the champion replaced the champion again. It needs no Spark.

    Args:
        lakehouse: A folder, a storage URI or `catalog.schema`.
        name: The model's name.

    Returns:
        That version, as `NAME/version`.
    """
    return open_registry(Lakehouse.at(lakehouse).require()).roll_back(name)
