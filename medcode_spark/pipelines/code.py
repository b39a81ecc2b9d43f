"""The nightly job: suggests codes for the encounters that are new or changed."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from medcode_spark.coders.model import Model
from medcode_spark.codes import code_tree
from medcode_spark.codes.releases import Calendar
from medcode_spark.defaults import MAX_FAILURE_RATE
from medcode_spark.errors import MedcodeError
from medcode_spark.inference.ledger import CodingSummary, enter, entered, with_outcome
from medcode_spark.inference.pending import Part, pending_encounters, split_into_parts, with_inputs
from medcode_spark.inference.udfs import with_suggestions
from medcode_spark.inference.worker import Options
from medcode_spark.lakehouse.encounters import ARROW_BATCH_LIMITS, task_count, with_notes
from medcode_spark.lakehouse.facts import FACTS, with_facts
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.schema import RULINGS_TYPE, SUGGESTIONS_TYPE, between_days
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Snapshot, Tables, materialised
from medcode_spark.lakehouse.titles import add_titles
from medcode_spark.manifest import Manifest, copy_model
from medcode_spark.progress import log
from medcode_spark.records import MAX_ENCOUNTER_CHARS, Code
from medcode_spark.registry.lookup import resolve_model
from medcode_spark.storage import Location, PathLike, scratch
from medcode_spark.text.profile import Profile

_TITLE_COLUMNS = ["system", "code", "title"]
DEFAULT_PART_CHARS = 512_000_000
# These hardly repeat, so the writer would build a dictionary for each only to give it up.
_PLAIN_COLUMNS = {f"parquet.enable.dictionary#suggestions.list.element.{name}": False for name in ("score", "evidence")}
# A page is the least that is read to show one encounter.
_SMALL_PAGES = {"parquet.page.row.count.limit": 200}


def code(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    model: PathLike,
    *,
    backfill: bool = False,
    since: date | None = None,
    until: date | None = None,
    dry_run: bool = False,
    min_score: float | None = None,
    part_chars: int | None = None,
    allow_unreadable: bool = False,
    max_failure_rate: float = MAX_FAILURE_RATE,
) -> CodingSummary:
    """Suggest codes for the encounters that are new, have changed or failed before, and store them in `results`.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        model: `builtin:icd10`, a model's folder, or a registered NAME, NAME@alias or NAME/version.
        backfill: Also recode what another model coded, and what was coded before the guidelines applied.
        since: Code only encounters discharged on or after this day.
        until: Code only encounters discharged on or before this day.
        dry_run: Count what is pending, and write nothing.
        min_score: The lowest score to store. By default 0.01, or the model's threshold if that is lower.
        part_chars: Results are committed after this many characters, so a rerun goes on where a killed run stopped.
        allow_unreadable: Code text even if the model knows few of its words.
        max_failure_rate: If a greater share of encounters fails, the status is `too_many_failures`.

    Returns:
        The run's row in the ledger: its status, its counts by outcome, and any drift.

    Example:
        >>> code(spark, "lakehouse", "builtin:icd10").coded
    """
    place, run = Lakehouse.at(lakehouse).require(), CodingSummary(run_id=uuid.uuid4().hex, model="", model_digest="")
    if since and until and since > until:
        raise MedcodeError("--from must not come after --to.")
    name, folder = resolve_model(model, place)
    loaded = Model.load(folder)
    manifest, floor = loaded.manifest, loaded.score_floor if min_score is None else min_score
    if not 0 <= floor <= manifest.threshold:
        raise MedcodeError(f"--min-score must be from 0 to the model's threshold, {manifest.threshold:.4f}.")
    tables, calendar = Tables(spark, place), Calendar.of(place.releases, manifest.systems)
    profile = manifest.profile or Profile(words=())
    in_range = F.lit(True)
    if since or until:
        in_range = between_days(F.col("discharged_on"), since or date.min, until or date.max)

    with scratch(place.scratch) as work, session_settings(spark, ARROW_BATCH_LIMITS | _PLAIN_COLUMNS | _SMALL_PAGES):
        snapshot = tables.snapshot(["notes", "encounters", "patients", "results"])
        encounters = with_facts(snapshot["encounters"], snapshot["patients"])
        inputs = with_inputs(encounters, snapshot["notes"], manifest.categories, calendar)
        due = pending_encounters(
            inputs, snapshot["coded_encounters"], manifest.digest, backfill=backfill, retry_unreadable=allow_unreadable
        )
        pending = materialised(due, work / "pending")
        groups = pending.groupBy(in_range, "bucket").agg(F.sum("chars"), F.count("*")).collect()
        sizes = {bucket: chars for wanted, bucket, chars, _ in groups if wanted}
        total, counts = snapshot["encounters"].count(), [(wanted, count) for wanted, _, _, count in groups]
        run = replace(
            run,
            model=name,
            model_digest=manifest.digest,
            encounters=total,
            unchanged=total - sum(count for _, count in counts),
            outside_range=sum(count for wanted, count in counts if not wanted),
            pending=sum(count for wanted, count in counts if wanted),
            training_unknown_share=profile.unknown_share,
            training_codes_an_encounter=profile.codes_an_encounter,
        )
        if dry_run:
            return run.timed(status="dry_run")
        if run.pending:
            with entered(tables, run):
                parts = list(split_into_parts(sizes, part_chars or DEFAULT_PART_CHARS))
                options = Options(floor, calendar=calendar, refuse_unreadable=not allow_unreadable)
                _code_parts(
                    snapshot, pending.where(in_range), parts, copy_model(folder, place.models), manifest, options, run
                )
                run = with_outcome(tables, run)
        run = run.timed(status="too_many_failures" if run.failure_rate > max_failure_rate else "ok")
        enter(tables, run)
    return run


def _code_parts(
    snapshot: Snapshot,
    pending: DataFrame,
    parts: Sequence[Part],
    folder: Location,
    manifest: Manifest,
    options: Options,
    run: CodingSummary,
) -> None:
    tables = snapshot.tables
    provenance = {
        "model_digest": F.lit(manifest.digest),
        "run_id": F.lit(run.run_id),
        "coded_at": F.lit(run.started_at),
        "threshold": F.lit(manifest.threshold).cast("float"),
        "score_floor": F.lit(options.floor).cast("float"),
    }
    if titles := _titles_never_billed(manifest):
        add_titles(tables, pd.DataFrame([(*code, title) for code, title in titles.items()], columns=_TITLE_COLUMNS))
    for number, part in enumerate(parts, 1):
        log.info("Coding %s encounters with %s: part %d of %d", f"{run.pending:,}", run.model, number, len(parts))
        chosen, codable = pending.where(part.holds), F.col("chars").between(1, MAX_ENCOUNTER_CHARS)
        notes = snapshot["notes"].where(part.holds)
        inputs = with_notes(chosen.where(codable), notes, manifest.categories, task_count(tables.spark, part.chars))
        results = with_suggestions(inputs, folder, options)
        results = results.unionByName(_refused(chosen.where(~codable)), allowMissingColumns=True)
        tables.append("results", results.drop("chars", *FACTS).withColumns(provenance))


def _titles_never_billed(manifest: Manifest) -> dict[Code, str | None]:
    """The view needs a title for each code that the model can suggest, or that a rule can add."""
    titles: dict[Code, str | None] = {}
    if "ICD10CM" in manifest.systems:
        nodes = (node.code for category in code_tree.categories() for node in category.walk())
        titles |= {Code("ICD10CM", code): code_tree.title_of(code) for code in (*nodes, *code_tree.billable_codes())}
    if manifest.open_code_set or manifest.recipe.get("new_codes"):
        titles |= dict(zip(manifest.labels, manifest.descriptions, strict=True))
    return titles


def _refused(encounters: DataFrame) -> DataFrame:
    """Results for the encounters whose text is never read."""
    too_long = F.col("chars") > 0
    return encounters.coalesce(1).withColumns(
        {
            "status": F.when(too_long, "too_long").otherwise("no_text"),
            "error": F.when(too_long, f"over the limit of {MAX_ENCOUNTER_CHARS:,} characters"),
            "suggestions": F.array().cast(SUGGESTIONS_TYPE),
            "rulings": F.array().cast(RULINGS_TYPE),
        }
    )
