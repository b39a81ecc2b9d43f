"""Matches each rule of a cohort against each encounter and, where it does not match, says why."""

from collections.abc import Sequence

import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from medcode_spark.codes.systems import revision_of
from medcode_spark.cohorts.code_sets import CodeSet
from medcode_spark.cohorts.definition import Definition, Rule
from medcode_spark.inference.encounter_codes import (
    CODE_KEY,
    is_encounter_code,
    is_suggested,
    suggested_codes,
    with_decisions,
)
from medcode_spark.inference.stored import todays_inputs
from medcode_spark.lakehouse.schema import between_days
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.manifest import Manifest
from medcode_spark.records import Code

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


def match_rules(
    snapshot: Snapshot,
    definition: Definition,
    sets: Sequence[CodeSet],
    scorable: Sequence[set[Code]],
    states: DataFrame | None,
) -> DataFrame:
    """Applies each rule to each encounter.

    Args:
        snapshot: The tables.
        definition: The cohort.
        sets: Each rule's codes.
        scorable: For each rule, those of its codes that the model can suggest.
        states: From `model_states`, or None if no rule uses a model.

    Returns:
        A row for each encounter and `rule` number, with its `status` and, for a match, `why`. `billed` and `suggested`
        say what the bill and the model have before any review, and `predicted` that the match rests on the model alone.
    """
    rules = definition.rules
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
            "labelled": by_rule([_is_labelled(code_set.systems) for code_set in sets]),
            "comparable": by_rule([_is_labelled({code.system for code in codes}) for codes in scorable]),
            "ever_billed": F.count("billed").over(unit) > 0,
        }
    )
    return rows.select(
        *("encounter_id", "patient_id", "rule", "day", "last_day", "in_scope", "state", "comparable"),
        *(F.col(origin).isNotNull().alias(origin) for origin in ("billed", "suggested")),
        by_rule([_is_predicted(rule) for rule in rules]).alias("predicted"),
        by_rule([_status(rule, not codes) for rule, codes in zip(rules, scorable, strict=True)]).alias("status"),
        by_rule([_why(rule) for rule in rules]).alias("why"),
    )


def by_rule(choices: Sequence[Column]) -> Column:
    """The choice at the position of the row's `rule` number."""
    return F.coalesce(*(F.when(F.col("rule") == number, choice) for number, choice in enumerate(choices)))


def _is_labelled(systems: set[str]) -> Column:
    """The encounter has a bill in the ICD revision of one of these systems."""
    revisions = sorted({member for system in systems for member in revision_of(system)})
    return F.coalesce(F.exists("systems", lambda system: system.isin(revisions)), F.lit(False))


def _hits(snapshot: Snapshot, definition: Definition, sets: Sequence[CodeSet], states: DataFrame | None) -> DataFrame:
    """By encounter and rule, a column for each way to have one of the rule's codes: the best one, in words."""
    listed = [(number, *code) for number, code_set in enumerate(sets) for code in code_set.codes]
    frame = pd.DataFrame(listed, columns=["rule", "system", "code"])
    wanted = F.broadcast(snapshot.tables.spark.createDataFrame(frame, "rule int, system string, code string"))
    results = snapshot["results"]
    results = (
        results.join(states.where("state = 'scored'"), ["encounter_id", "run_id"], "semi")
        if states
        else results.limit(0)
    )
    suggested = suggested_codes(results).join(wanted, ["system", "code"], "semi")
    codes = with_decisions(suggested, snapshot["reviewed_codes"]).join(wanted, ["system", "code"])
    bill = snapshot["billed_codes"].select(*CODE_KEY, F.col("rank").alias("bill_rank"), F.lit(True).alias("on_bill"))
    rows = codes.join(bill.join(wanted, ["system", "code"]), [*CODE_KEY, "rule"], "full")

    def best(holds: Column, order: Column, words: Column) -> Column:
        described = F.struct(order.alias("order"), F.concat_ws(" ", "system", "code", words).alias("words"))
        return F.min(F.when(holds, described)).words

    on_bill, bill_rank, by_score = F.col("on_bill"), F.col("bill_rank"), -F.col("score")
    rejected, confirmed = F.expr("decision <=> 'reject'"), F.expr("decision != 'reject'")
    unbarred = (
        ~F.exists("flags", lambda flag: flag.isin(*definition.without_flags))
        if definition.without_flags
        else F.lit(True)
    )
    is_predicted = by_rule([is_suggested(rule.min_score) for rule in definition.rules]) & unbarred
    is_coded = by_rule([is_encounter_code(rule.min_score) for rule in definition.rules]) & (confirmed | unbarred)
    prediction = F.concat_ws(", ", F.format_string("predicted at %.2f", "score"), "flags")
    confirmation = F.lit("confirmed in review")
    return rows.groupBy("encounter_id", "rule").agg(
        best(on_bill, bill_rank, F.lit("billed")).alias("billed"),
        best(on_bill & ~rejected, bill_rank, F.lit("billed")).alias("billed_and_not_rejected"),
        best(is_predicted, by_score, prediction).alias("suggested"),
        best(
            is_coded, F.struct(F.isnull("decision"), by_score), F.when(confirmed, confirmation).otherwise(prediction)
        ).alias("coded"),
        best(confirmed, by_score, confirmation).alias("reviewed"),
        F.max(rejected).alias("rejected"),
    )


def _why(rule: Rule) -> Column:
    """The code that makes the encounter match, in words. Null where it does not match."""
    if rule.source == "either":
        return F.coalesce("billed_and_not_rejected", "coded")
    if rule.source == "suggested-not-billed":
        return F.when(F.col("comparable") & ~F.col("ever_billed"), F.concat("coded", F.lit(", not billed")))
    return F.col("coded" if rule.source == "suggested" else rule.source)


def _is_predicted(rule: Rule) -> Column:
    if rule.source == "either":
        return F.isnull("reviewed") & F.isnull("billed_and_not_rejected")
    return F.isnull("reviewed") & F.lit(rule.uses_model)


def _status(rule: Rule, model_lacks_it: bool) -> Column:
    status = F.when(_why(rule).isNotNull(), "matched")
    if rule.source == "billed":
        return status.when(F.col("labelled"), "billed_negative").otherwise("not_billed_yet")
    if rule.source == "reviewed":
        return status.when(F.col("rejected"), "reviewed_negative").otherwise("not_reviewed")
    if rule.source == "suggested-not-billed":
        status = status.when(F.col("ever_billed"), "billed").when(F.col("coded").isNotNull(), "not_billed_yet")
    if model_lacks_it:
        return status.otherwise("model_lacks_code")
    return status.when(F.col("state") == "scored", "scored_negative").otherwise(F.col("state"))
