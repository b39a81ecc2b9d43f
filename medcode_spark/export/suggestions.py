"""The current suggestions as flat rows."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.inference.stored import manifests_of, with_staleness
from medcode_spark.lakehouse.tables import Snapshot


def chosen_suggestions(snapshot: Snapshot, min_score: float | None) -> DataFrame:
    """The assigned ones, or all from `min_score` up, with `coded_at` and `stale`. A parent is no code to export."""
    current, enough = snapshot["coded_encounters"], F.col("assigned")
    if min_score is not None:
        if min_score < round(floor := current.agg(F.max("score_floor")).collect()[0][0] or 0, 7):
            raise MedcodeError(f"--min-score is below the floor of the stored scores, {floor:.4g}. Raise it.")
        enough = F.col("score") >= F.lit(min_score).cast("float")
    marked = with_staleness(current, snapshot, manifests_of(snapshot.tables.lakehouse, current))
    rows = snapshot["suggestions"].where(enough & ~F.array_contains("flags", "parent"))
    return rows.join(marked.select("encounter_id", "coded_at", "stale"), "encounter_id")


def flat(suggestions: DataFrame) -> DataFrame:
    """Evidence stays offsets, so the file holds no note text."""
    return suggestions.select(
        *("encounter_id", "patient_id", "system", "code", "description", "score", "assigned"),
        F.lit(True).alias("predicted"),
        F.array_join("flags", " ").alias("flags"),
        F.to_json("evidence").alias("evidence"),
        *("stale", "model_digest", "run_id", "coded_at"),
    )
