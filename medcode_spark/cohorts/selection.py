"""Applies a definition's rules, in order, around each candidate's index encounter."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from medcode_spark.cohorts.code_sets import CodeSet
from medcode_spark.cohorts.definition import Definition, Rule
from medcode_spark.cohorts.findings import NEGATIVES, by_rule


@dataclass(frozen=True)
class Step:
    """A line of the attrition table: who is left after this step."""

    step: str
    patients: int
    encounters: int


def candidates(findings: DataFrame, patients: DataFrame, definition: Definition) -> DataFrame:
    """Those that match the first entry, with the columns of a member and `passed`, a boolean for each test."""
    rules, matches = definition.rules, findings.where("rule = 0 AND in_scope AND status = 'matched'")
    day = F.desc_nulls_last("day") if definition.index == "last" else F.asc_nulls_last("day")
    unit = Window.partitionBy(f"{definition.level}_id")
    indexed = matches.select(
        "patient_id",
        F.col("encounter_id").alias("index_id"),
        F.col("day").alias("index_date"),
        F.max("last_day").over(unit).alias("last_date"),
        F.sort_array(F.collect_list("encounter_id").over(unit)).alias("encounter_ids"),
        F.row_number().over(unit.orderBy(day, "encounter_id")).alias("place"),
    ).where("place = 1")
    counted = by_rule([_scope(rule, definition.level) for rule in rules])
    seen = indexed.join(findings, "patient_id").withColumn("counted", counted)
    unchecked = by_rule([F.lit(not rule.includes) for rule in rules]) & ~F.col("status").isin("matched", *NEGATIVES)
    summed = seen.groupBy(*indexed.columns).agg(
        F.size(F.collect_set(F.when(F.col("counted") & unchecked, F.col("encounter_id")))).alias("unchecked"),
        *(_matches(number).alias(f"rule_{number}") for number in range(len(rules))),
    )
    matches_by_rule = [(rule, F.col(f"rule_{number}")) for number, rule in enumerate(rules)]
    tests = [(found.dates >= rule.entry.min_dates) == rule.includes for rule, found in matches_by_rule]
    predicted = [found.unpredicted_dates < rule.entry.min_dates for rule, found in matches_by_rule if rule.includes]
    # Under `either`, suggestions only remove members, so those who stay do not rest on them.
    predicted += [F.lit(True) for rule in rules if not rule.includes and rule.source.startswith("suggested")]
    return summed.join(patients, "patient_id", "left").select(
        *("patient_id", F.col("index_id").alias("encounter_id"), "index_date", "last_date", "encounter_ids"),
        F.array_max(F.array(*predicted)).alias("predicted"),
        F.col("unchecked").alias("unchecked_encounters"),
        F.concat_ws("; ", *(_reason(*pair) for pair in matches_by_rule)).alias("reason"),
        F.array(*(F.coalesce(test, F.lit(False)) for test in (*tests, *_demographic_tests(definition).values()))).alias(
            "passed"
        ),
    )


def members_of(candidates: DataFrame) -> DataFrame:
    """The candidates that passed every test."""
    return candidates.where(F.array_min("passed")).drop("passed")


def attrition(
    findings: DataFrame, candidates: DataFrame, definition: Definition, sets: Sequence[CodeSet]
) -> list[Step]:
    """The counts after each step. From the first entry on, `encounters` counts those that match it."""

    def remaining(names: Sequence[str], rows: DataFrame, kept: Sequence[Column], size: Column) -> list[Step]:
        counts = (
            count
            for stays in kept
            for count in (F.size(F.collect_set(F.when(stays, F.col("patient_id")))), F.sum(F.when(stays, size)))
        )
        found = rows.agg(*counts).collect()[0]
        return [Step(name, found[2 * at], found[2 * at + 1] or 0) for at, name in enumerate(names)]

    dated = "in the period" if definition.period else "with a date"
    scope = [dated] if definition.needs_dates else []
    steps = remaining(["all", *scope], findings.where("rule = 0"), [F.lit(True), F.col("in_scope")], F.lit(1))
    names = [f"{rule.name}: {rule.source} {codes.label}" for rule, codes in zip(definition.rules, sets, strict=True)]
    names += _demographic_tests(definition)
    so_far = [F.array_min(F.slice("passed", 1, count)) for count in range(1, len(names) + 1)]
    return steps + remaining(names, candidates, so_far, F.size("encounter_ids"))


def _scope(rule: Rule, level: str) -> Column:
    """Which of the patient's encounters the rule looks at."""
    if window := rule.entry.window:
        return F.datediff("day", "index_date").between(-window.before, window.after)
    if level == "encounter" and rule.entry.min_dates == 1:
        return F.col("encounter_id") == F.col("index_id")
    return F.col("in_scope")


def _matches(number: int) -> Column:
    """On how many dates the rule matches, on how many without a model, and its first match in words."""
    matched = F.col("counted") & (F.col("rule") == number) & (F.col("status") == "matched")
    dates, unpredicted_dates = (
        F.size(F.collect_set(F.when(one, F.struct("day")))) for one in (matched, matched & ~F.col("predicted"))
    )
    words = F.concat_ws(" on ", F.concat_ws(" in encounter ", "why", "encounter_id"), F.col("day").cast("string"))
    first = F.min(F.when(matched, F.struct(F.col("encounter_id") != F.col("index_id"), "day", words.alias("words"))))
    return F.struct(dates.alias("dates"), unpredicted_dates.alias("unpredicted_dates"), first.words.alias("words"))


def _reason(rule: Rule, found: Column) -> Column:
    more = F.when(found.dates > 1, F.format_string("(%d dates in all)", found.dates))
    few = F.when(found.dates > 0, f"on under {rule.entry.min_dates} dates").otherwise("not found")
    return F.concat_ws(" ", F.lit(f"{rule.name}:"), *((found.words, more) if rule.includes else (few,)))


def _demographic_tests(definition: Definition) -> dict[str, Column]:
    """An unknown age or sex does not pass."""
    tests = {}
    if age := definition.age:
        birthday_to_come = F.date_format("index_date", "MMdd") < F.date_format(F.to_date("born_at"), "MMdd")
        years = F.year("index_date") - F.year("born_at") - birthday_to_come.cast("int")
        tests[f"age {age}"] = years >= age.min if age.max is None else years.between(age.min, age.max)
    if definition.sex:
        tests[f"sex {definition.sex}"] = F.col("sex") == definition.sex
    return tests
