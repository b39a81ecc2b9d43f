"""Each encounter's codes as flat rows."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.inference.encounter_codes import is_encounter_code, suggested_codes, with_decisions
from medcode_spark.inference.stored import manifests_of, with_staleness
from medcode_spark.lakehouse.schema import EVIDENCE_TYPE
from medcode_spark.lakehouse.tables import Snapshot


def exported_codes(snapshot: Snapshot, min_score: float | None) -> DataFrame:
    """The encounters' codes, after reviewers' decisions, with what is known of each one's result."""
    current = snapshot["coded_encounters"]
    if min_score is not None:
        floor = current.agg(F.max("score_floor")).collect()[0][0] or 0
        if min_score < round(floor, 7):
            raise MedcodeError(f"--min-score is below the floor of the stored scores, {floor:.4g}. Raise it.")
    results = snapshot["results"].join(current, ["encounter_id", "run_id"], "semi")
    codes = with_decisions(suggested_codes(results, evidence=True), snapshot["reviewed_codes"])
    marked = with_staleness(current, snapshot, manifests_of(snapshot.tables.lakehouse, current))
    return (
        codes.where(is_encounter_code(min_score))
        .join(snapshot["encounters"].select("encounter_id", "patient_id"), "encounter_id")
        .join(marked.select("encounter_id", "stale", "model_digest", "run_id", "coded_at"), "encounter_id", "left")
        .join(snapshot["code_titles"], ["system", "code"], "left")
        .select(
            *("encounter_id", "patient_id", "system", "code", F.col("title").alias("description"), "score"),
            is_encounter_code().alias("assigned"),
            F.col("decision").isNull().alias("predicted"),
            F.coalesce("flags", F.array()).alias("flags"),
            F.from_json(F.coalesce("evidence", F.lit("[]")), EVIDENCE_TYPE).alias("evidence"),
            F.coalesce("stale", F.lit(False)).alias("stale"),
            *("model_digest", "run_id", "coded_at", "rank", "reason", "decision"),
        )
    )


def flat(codes: DataFrame) -> DataFrame:
    """With text in place of the arrays. Evidence stays offsets, so the file holds no note text."""
    return codes.withColumns({"flags": F.array_join("flags", " "), "evidence": F.to_json("evidence")})
