"""Where each encounter's codes and its bill disagree."""

from collections.abc import Mapping

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medcode_spark.codes.systems import DIAGNOSIS_SYSTEMS, revision_of
from medcode_spark.inference.encounter_codes import (
    CODE_KEY,
    is_encounter_code,
    suggested_codes,
    suggestible,
    with_decisions,
)
from medcode_spark.inference.stored import with_staleness
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.manifest import Manifest
from medcode_spark.records import Code

# A code that scores less than this, and less than the threshold, has little support in the notes.
LITTLE_SUPPORT = 0.1


def disagreements(snapshot: Snapshot, manifests: Mapping[str, Manifest], reviewed: DataFrame) -> DataFrame:
    """Compares each encounter's codes with its bill.

    Args:
        snapshot: The tables.
        manifests: The models of the current results, by digest.
        reviewed: The rows of `reviewed_codes` to apply.

    Returns:
        A row for each encounter. `billed`, `not_billed` and `little_support` are lists of `SYSTEM CODE`.
    """
    key = F.concat_ws(" ", "system", "code")
    current = with_staleness(snapshot["coded_encounters"], snapshot, manifests).drop("patient_id")
    results = snapshot["results"].join(snapshot["coded_encounters"], ["encounter_id", "run_id"], "semi")
    notable = suggested_codes(results).where(f"assigned OR score >= least(threshold, {LITTLE_SUPPORT})")
    counted = F.struct((-F.col("score")).alias("order"), "score", key.alias("key"), _icd_revision().alias("revision"))
    coded = (
        with_decisions(notable, reviewed)
        .groupBy("encounter_id")
        .agg(
            F.sort_array(F.collect_list(F.when(is_encounter_code(), counted))).alias("codes"),
            F.collect_list(F.when(is_encounter_code(0), key)).alias("supported"),
        )
    )
    can_be_doubted = F.expr("(scorable AND status = 'coded') OR decision = 'reject'")
    billed = (
        snapshot["billed_codes"]
        .join(current.select("encounter_id", "model_digest", "status"), "encounter_id", "left")
        .join(F.broadcast(_scorable(snapshot, manifests)), ["model_digest", "system", "code"], "left")
        .join(F.broadcast(reviewed.select(*CODE_KEY, "decision")), CODE_KEY, "left")
        .groupBy("encounter_id")
        .agg(
            F.sort_array(F.collect_list(F.struct(F.expr("coalesce(rank, 1e9)"), key.alias("key")))).key.alias("billed"),
            F.sort_array(F.collect_list(F.when(can_be_doubted, key))).alias("judged"),
            F.collect_set(_icd_revision()).alias("revisions"),
        )
    )
    lists = ("codes", "supported", "billed", "judged", "revisions")
    rows = (
        snapshot["encounters"]
        .join(current, "encounter_id", "left")
        .join(coded, "encounter_id", "left")
        .join(billed, "encounter_id", "left")
        .fillna({"stale": False, "status": "not_coded_yet"})
        .withColumns({name: F.coalesce(name, F.array()) for name in lists})
    )
    # A bill in ICD-9 cannot lack an ICD-10 code, nor the other way round.
    missed = F.expr("""filter(codes, one -> NOT array_contains(billed, one.key)
        AND (one.revision IS NULL OR size(revisions) = 0 OR array_contains(revisions, one.revision)))""")
    return rows.select(
        *("encounter_id", "patient_id", F.to_date(F.coalesce("ended_at", "started_at")).alias("discharged_on")),
        *("status", "stale", "run_id", "model_digest", "input_hash", "threshold", "billed"),
        missed.key.alias("not_billed"),
        F.array_max(missed.score).alias("best_score"),
        F.array_except("judged", "supported").alias("little_support"),
    )


def _icd_revision() -> Column:
    """The diagnosis system of the row's ICD revision. Null for a system that is not ICD."""
    return F.coalesce(*(F.when(F.col("system").isin(*revision_of(one)), one) for one in DIAGNOSIS_SYSTEMS))


def _scorable(snapshot: Snapshot, manifests: Mapping[str, Manifest]) -> DataFrame:
    """The billed codes that each model can suggest."""
    billed = {Code(*row) for row in snapshot["billed_codes"].select("system", "code").distinct().collect()}
    pairs = [(digest, *code) for digest, manifest in manifests.items() for code in suggestible(manifest, billed)]
    frame = pd.DataFrame(pairs, columns=["model_digest", "system", "code"])
    known = snapshot.tables.spark.createDataFrame(frame, "model_digest string, system string, code string")
    return known.withColumn("scorable", F.lit(True))
