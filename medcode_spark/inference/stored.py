"""Stored results, and whether they still speak of today's notes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.codes.releases import Calendar
from medcode_spark.inference.pending import with_inputs
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.manifest import Manifest, is_model, read_manifest


def manifests_of(place: Lakehouse, results: DataFrame) -> dict[str, Manifest]:
    """Of the models that gave these results, less any whose folder was deleted."""
    folders = (place.models / digest for (digest,) in results.select("model_digest").distinct().collect())
    return {folder.name: read_manifest(folder) for folder in folders if is_model(folder)}


def with_staleness(results: DataFrame, snapshot: Snapshot, manifests: Mapping[str, Manifest]) -> DataFrame:
    """Adds `stale`. A stale result's offsets may point at other words, as may those of a model that is gone."""
    by_systems = defaultdict(list)
    for digest, manifest in manifests.items():
        by_systems[manifest.systems].append(digest)
    marked = results.withColumn("stale", F.lit(True))
    for systems, digests in by_systems.items():
        today = todays_inputs(snapshot, systems).select("encounter_id", F.col("input_hash").alias("today"))
        fresh = F.col("model_digest").isin(digests) & F.col("today").eqNullSafe(F.col("input_hash"))
        marked = marked.join(today, "encounter_id", "left").withColumn("stale", F.col("stale") & ~fresh).drop("today")
    return marked


def todays_inputs(snapshot: Snapshot, systems: Iterable[str], categories: tuple[str, ...] | None = None) -> DataFrame:
    calendar = Calendar.of(snapshot.tables.lakehouse.releases, tuple(systems))
    return with_inputs(snapshot["encounters"], snapshot["notes"], categories, calendar)
