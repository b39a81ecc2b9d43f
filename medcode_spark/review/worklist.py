"""Where each encounter's suggestions and billed codes disagree."""

from collections.abc import Mapping

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medcode_spark.inference.stored import with_staleness
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.manifest import Manifest
from medcode_spark.records import Code

LITTLE_SUPPORT = 0.1
_RESULT = ["encounter_id", "run_id"]


def worklist(snapshot: Snapshot, manifests: Mapping[str, Manifest]) -> DataFrame:
    """A row an encounter. `not_billed` and `little_support` are lists of `SYSTEM CODE`, as `billed` is."""
    key = F.concat_ws(" ", "system", "code")
    current = with_staleness(snapshot["coded_encounters"], snapshot, manifests).drop("patient_id")
    billed = (
        snapshot["billed_codes"]
        .join(current.select("encounter_id", "model_digest", "status"), "encounter_id", "left")
        .join(F.broadcast(_scorable(snapshot, manifests)), ["model_digest", "system", "code"], "left")
        .groupBy("encounter_id")
        .agg(
            F.sort_array(F.collect_list(F.struct(F.expr("coalesce(rank, 1e9)"), key.alias("key")))).key.alias("billed"),
            F.sort_array(F.collect_list(F.when(F.expr("scorable AND status = 'coded'"), key))).alias("scorable"),
        )
    )
    # By column, so that the evidence is not read.
    scores = F.arrays_zip(*(F.col(f"suggestions.{name}").alias(name) for name in ("system", "code", "score")))
    notable = F.filter(scores, lambda one: one.score >= F.least("threshold", F.lit(LITTLE_SUPPORT)))
    rows = (
        snapshot["encounters"]
        .join(current, "encounter_id", "left")
        .join(snapshot["results"].select("encounter_id", "run_id", notable.alias("notable")), _RESULT, "left")
        .join(billed, "encounter_id", "left")
        .fillna({"stale": False, "status": "not_coded_yet"})
        .withColumns({name: F.coalesce(name, F.array()) for name in ("notable", "billed", "scorable")})
    )
    missed = F.filter("notable", lambda one: (one.score >= F.col("threshold")) & ~F.array_contains("billed", _key(one)))
    return rows.select(
        *("encounter_id", "patient_id", F.to_date(F.coalesce("ended_at", "started_at")).alias("discharged_on")),
        *("status", "stale", "run_id", "model_digest", "input_hash", "threshold", "billed"),
        F.transform(missed, _key).alias("not_billed"),
        F.array_max(missed.score).alias("best_score"),
        F.array_except("scorable", F.transform("notable", _key)).alias("little_support"),
    )


def _key(suggestion: Column) -> Column:
    return F.concat_ws(" ", suggestion.system, suggestion.code)


def _scorable(snapshot: Snapshot, manifests: Mapping[str, Manifest]) -> DataFrame:
    """The billed codes that each model has. Its silence on any other is no lack of support."""
    billed = {Code(*row) for row in snapshot["billed_codes"].select("system", "code").distinct().collect()}
    pairs = [(digest, *code) for digest, own in manifests.items() for code in billed.intersection(own.labels)]
    frame = pd.DataFrame(pairs, columns=["model_digest", "system", "code"])
    known = snapshot.tables.spark.createDataFrame(frame, "model_digest string, system string, code string")
    return known.withColumn("scorable", F.lit(True))
