"""What each rule finds in each encounter and, where it finds nothing, why."""

from collections.abc import Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from medcode_spark.codes.systems import revision_of
from medcode_spark.cohorts.code_sets import CodeSet
from medcode_spark.cohorts.definition import Definition, Rule
from medcode_spark.inference.stored import todays_inputs
from medcode_spark.lakehouse.schema import between_days
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.manifest import Manifest

NEGATIVES = ("scored_negative", "billed_negative", "reviewed_negative")


def model_states(snapshot: Snapshot, manifest: Manifest) -> DataFrame:
    """Each encounter's `state` under one model, with the `run_id` and `score_floor` of a result that holds today."""
    results = snapshot["results"].where(F.col("model_digest") == manifest.digest)
    latest = Window.partitionBy("encounter_id", "input_hash").orderBy(F.desc("revision"), F.desc("coded_at"), "run_id")
    own = results.select(
        "encounter_id", "input_hash", "status", "run_id", "score_floor", F.row_number().over(latest).alias("age")
    ).where("age = 1")
    others = snapshot["coded_encounters"].where((F.col("model_digest") != manifest.digest) & F.expr("status = 'coded'"))
    state = F.expr(
        """CASE WHEN status = 'coded' THEN 'scored' WHEN chars = 0 OR status = 'no_text' THEN 'no_notes'
        WHEN status IS NOT NULL THEN 'could_not_be_coded' WHEN by_another THEN 'coded_by_another_model'
        ELSE 'not_coded_yet' END"""
    )
    return (
        todays_inputs(snapshot, manifest.systems, manifest.categories)
        .join(own, ["encounter_id", "input_hash"], "left")
        .join(others.selectExpr("encounter_id", "true AS by_another"), "encounter_id", "left")
        .select("encounter_id", state.alias("state"), "run_id", "score_floor")
    )


def find(
    snapshot: Snapshot,
    definition: Definition,
    sets: Sequence[CodeSet],
    manifest: Manifest | None,
    states: DataFrame | None,
) -> DataFrame:
    """A row for each encounter and `rule`, with its `status` and, for a match, `why`."""
    rules, labels = definition.rules, frozenset(manifest.labels if manifest else ())
    day = F.to_date(F.coalesce("started_at", "ended_at"))
    in_period = between_days(day, definition.period.start, definition.period.end) if definition.period else F.lit(True)
    in_scope = in_period & day.isNotNull() if definition.needs_dates else in_period
    billed_systems = snapshot["billed_codes"].groupBy("encounter_id").agg(F.collect_set("system").alias("systems"))
    rows = (
        snapshot["encounters"]
        .withColumns({"day": day, "last_day": F.greatest(day, F.to_date("ended_at")), "in_scope": in_scope})
        .join(billed_systems, "encounter_id", "left")
        .withColumn("rule", F.explode(F.sequence(F.lit(0), F.lit(len(rules) - 1))))
        .join(_hits(snapshot, definition, sets, states), ["encounter_id", "rule"], "left")
    )
    rows = rows.join(states, "encounter_id", "left") if states else rows.withColumn("state", F.lit("not_coded_yet"))
    unit = Window.partitionBy(f"{definition.level}_id", "rule")
    rows = rows.withColumns(
        {
            "labelled": by_rule([_is_labelled(own.systems) for own in sets]),
            "comparable": by_rule([_is_labelled({code.system for code in own.codes & labels}) for own in sets]),
            "ever_billed": F.count("billed").over(unit) > 0,
        }
    )
    lacks = [labels.isdisjoint(own.codes) for own in sets]
    return rows.select(
        *("encounter_id", "patient_id", "rule", "day", "last_day", "in_scope", "state", "comparable"),
        *(F.col(origin).isNotNull().alias(origin) for origin in ("billed", "suggested")),
        by_rule(list(map(_status, rules, lacks))).alias("status"),
        by_rule([_why(rule) for rule in rules]).alias("why"),
    )


def by_rule(choices: Sequence[Column]) -> Column:
    return F.coalesce(*(F.when(F.col("rule") == number, choice) for number, choice in enumerate(choices)))


def _is_labelled(systems: set[str]) -> Column:
    revisions = sorted({member for system in systems for member in revision_of(system)})
    return F.coalesce(F.exists("systems", lambda system: system.isin(revisions)), F.lit(False))


def _hits(snapshot: Snapshot, definition: Definition, sets: Sequence[CodeSet], states: DataFrame | None) -> DataFrame:
    """By encounter and rule, the first code that is `billed`, `suggested` and `reviewed`, in words."""
    listed = [(number, *code) for number, own in enumerate(sets) for code in own.codes]
    frame = pd.DataFrame(listed, columns=["rule", "system", "code"])
    wanted = F.broadcast(snapshot.tables.spark.createDataFrame(frame, "rule int, system string, code string"))

    def hits(rows: DataFrame, origin: str, words: Column, order: Column) -> DataFrame:
        said = F.struct(order.cast("double").alias("order"), F.concat_ws(" ", "system", "code", words).alias("words"))
        return rows.select("encounter_id", "rule", F.lit(origin).alias("origin"), said.alias("said"))

    billed, reviewed = (snapshot[name].join(wanted, ["system", "code"]) for name in ("billed_codes", "reviewed_codes"))
    found = hits(billed, "billed", F.lit("billed"), F.col("rank"))
    rejected = F.col("decision") == "reject"
    found = found.union(hits(reviewed.where(~rejected), "reviewed", F.lit("confirmed in review"), F.lit(0)))
    found = found.union(hits(reviewed.where(rejected), "rejected", F.lit(""), F.lit(0)))
    if states:
        results = snapshot["results"].join(states.where("state = 'scored'"), ["encounter_id", "run_id"], "semi")
        suggested = results.select("encounter_id", "flags", F.inline("suggestions")).join(wanted, ["system", "code"])
        suggested = suggested.withColumn(
            "flags", F.expr("coalesce(filter(flags, one -> one.system = system AND one.code = code).flag, array())")
        )
        enough = [
            F.col("assigned") if rule.min_score is None else F.col("score") >= F.lit(rule.min_score).cast("float")
            for rule in definition.rules
        ]
        barred = F.exists("flags", lambda flag: flag.isin("parent", *definition.without_flags))
        words = F.concat_ws(", ", F.format_string("predicted at %.2f", "score"), "flags")
        found = found.union(hits(suggested.where(by_rule(enough) & ~barred), "suggested", words, -F.col("score")))
    return found.groupBy("encounter_id", "rule").agg(
        *(
            F.min(F.when(F.col("origin") == origin, F.col("said"))).words.alias(origin)
            for origin in ("billed", "suggested", "reviewed", "rejected")
        )
    )


def _why(rule: Rule) -> Column:
    if rule.source == "either":
        return F.coalesce("billed", "suggested")
    if rule.source == "suggested-not-billed":
        return F.when(F.col("comparable") & ~F.col("ever_billed"), F.concat("suggested", F.lit(", not billed")))
    return F.col(rule.source)


def _status(rule: Rule, model_lacks_it: bool) -> Column:
    status = F.when(_why(rule).isNotNull(), "matched")
    if rule.source == "billed":
        return status.when(F.col("labelled"), "billed_negative").otherwise("not_billed_yet")
    if rule.source == "reviewed":
        return status.when(F.col("rejected").isNotNull(), "reviewed_negative").otherwise("not_reviewed")
    if rule.source == "suggested-not-billed":
        status = status.when(F.col("ever_billed"), "billed").when(F.col("suggested").isNotNull(), "not_billed_yet")
    if model_lacks_it:
        return status.otherwise("model_lacks_code")
    return status.when(F.col("state") == "scored", "scored_negative").otherwise(F.col("state"))
