"""The nightly job: suggests codes for the encounters that are new or changed."""

import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from medcode_spark.coders.manifest import Manifest, copy_model
from medcode_spark.coders.model import Model
from medcode_spark.corpus.encounters import ARROW_BATCH_LIMITS, is_readable, task_count, with_notes
from medcode_spark.errors import MedcodeError
from medcode_spark.inference.pending import pending_encounters, split_into_parts
from medcode_spark.inference.udfs import with_suggestions
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.reconcile import Update, apply_update
from medcode_spark.lakehouse.schema import FLAGS_TYPE, SUGGESTIONS_TYPE
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.pipelines.models import resolve_model
from medcode_spark.progress import log
from medcode_spark.records import MAX_ENCOUNTER_CHARS
from medcode_spark.storage import PathLike, scratch

DEFAULT_PART_CHARS = 512_000_000
_STATUSES = ("coded", "no_text", "too_long", "failed")
# These hardly repeat, so the writer would build a dictionary for each only to give it up.
_PLAIN_COLUMNS = {f"parquet.enable.dictionary#suggestions.list.element.{name}": False for name in ("score", "evidence")}


@dataclass(frozen=True)
class CodingSummary:
    run_id: str
    model: str
    model_digest: str
    encounters: int
    """The sum of the five counts that follow."""
    unchanged: int
    coded: int
    no_text: int
    too_long: int
    failed: int
    seconds: float


def code(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    model: PathLike,
    *,
    backfill: bool = False,
    min_score: float | None = None,
    part_chars: int | None = None,
) -> CodingSummary:
    """Code pending encounters. `backfill` also recodes those that another model coded.

    Results are committed after every `part_chars` characters, so a rerun continues where a killed run stopped.
    """
    started, run_id, coded_at = time.monotonic(), uuid.uuid4().hex, datetime.now(UTC)
    place = Lakehouse.at(lakehouse).require()
    name, folder = resolve_model(model, place)
    loaded = Model.load(folder)
    manifest, floor = loaded.manifest, loaded.score_floor if min_score is None else min_score
    if not 0 <= floor <= manifest.threshold:
        raise MedcodeError(f"--min-score must be from 0 to the model's threshold, {manifest.threshold:.4f}.")
    folder = copy_model(folder, place.models)  # where every executor can read it
    tables = Tables(spark, place)
    snapshot = tables.snapshot(["notes", "encounters", "results"])
    provenance = {
        "model_digest": F.lit(manifest.digest),
        "run_id": F.lit(run_id),
        "coded_at": F.lit(coded_at),
        "threshold": F.lit(manifest.threshold).cast("float"),
        "score_floor": F.lit(floor).cast("float"),
    }

    with scratch(place.scratch) as work, session_settings(spark, ARROW_BATCH_LIMITS | _PLAIN_COLUMNS):
        due = pending_encounters(
            snapshot["encounters"],
            snapshot["notes"],
            snapshot["coded_encounters"],
            readable=is_readable(manifest.categories),
            backfill_to=manifest.digest if backfill else None,
        )
        due.write.parquet((work / "pending").uri)  # serverless compute has no cache
        pending = spark.read.schema(due.schema).parquet((work / "pending").glob_escaped)
        buckets = pending.groupBy("bucket").agg(F.sum("chars"), F.count("*")).collect()
        parts = list(
            split_into_parts({bucket: chars for bucket, chars, _ in buckets}, part_chars or DEFAULT_PART_CHARS)
        )
        pending_count = sum(count for _, _, count in buckets)
        if parts:
            tables.upgrade()
        if parts and manifest.open_code_set:
            _add_titles(tables, manifest)
        for number, part in enumerate(parts, 1):
            log.info("Coding %s encounters with %s: part %d of %d", f"{pending_count:,}", name, number, len(parts))
            chosen, codable = pending.where(part.holds), F.col("chars").between(1, MAX_ENCOUNTER_CHARS)
            notes = snapshot["notes"].where(part.holds)
            inputs = with_notes(chosen.where(codable), notes, manifest.categories, task_count(spark, part.chars))
            results = with_suggestions(inputs, folder, floor).unionByName(_refused(chosen.where(~codable)))
            tables.append("results", results.drop("chars").withColumns(provenance))

    counts = dict.fromkeys(_STATUSES, 0)
    if parts:
        counts |= dict(tables.read("results").where(F.col("run_id") == run_id).groupBy("status").count().collect())
    total = snapshot["encounters"].count()
    seconds = round(time.monotonic() - started, 2)
    return CodingSummary(run_id, name, manifest.digest, total, total - pending_count, **counts, seconds=seconds)


def _add_titles(tables: Tables, manifest: Manifest) -> None:
    """The model can suggest codes that were never billed, and the `suggestions` view needs their titles."""
    stored = tables.read("code_titles").select("system", "code").toPandas()
    titles = pd.DataFrame(manifest.labels, columns=["system", "code"]).assign(title=manifest.descriptions).dropna()
    new = titles.merge(stored, how="left", indicator=True).query("_merge == 'left_only'").drop(columns="_merge")
    if len(new):
        wanted = tables.spark.createDataFrame(new, "system string, code string, title string")
        apply_update(tables, Update("code_titles", wanted, scope=wanted.select("system", "code")))


def _refused(encounters: DataFrame) -> DataFrame:
    """Results for the encounters whose text is never read."""
    too_long = F.col("chars") > 0
    return encounters.coalesce(1).withColumns(
        {
            "status": F.when(too_long, "too_long").otherwise("no_text"),
            "error": F.when(too_long, f"over the limit of {MAX_ENCOUNTER_CHARS:,} characters"),
            "suggestions": F.array().cast(SUGGESTIONS_TYPE),
            "flags": F.lit(None).cast(FLAGS_TYPE),
        }
    )
