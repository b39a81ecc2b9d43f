"""How well a set's suggested codes agree with its billed ones, on patients that the model never saw."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_Z = 1.959964


@dataclass(frozen=True)
class Validity:
    held_out: int
    """Patients or encounters, as the cohort's level is, that are both scored and billed."""
    suggested: int
    billed: int
    both: int
    ppv: float | None
    ppv_interval: tuple[float, float] | None
    sensitivity: float | None
    sensitivity_interval: tuple[float, float] | None


def validity(findings: DataFrame, trained_on: DataFrame, level: str, names: Mapping[int, str]) -> dict[str, Validity]:
    """By name, for the rule numbers in `names`. It measures the model, so reviewers' decisions play no part."""
    rows = findings.where("in_scope AND comparable AND state = 'scored'").join(trained_on, "patient_id", "anti")
    units = rows.groupBy("rule", "patient_id", F.col(f"{level}_id").alias("unit")).agg(
        *(F.max(origin).alias(origin) for origin in ("suggested", "billed"))
    )
    counts = units.groupBy("rule").agg(
        F.count("*"),
        *(F.count_if(F.expr(test)) for test in ("suggested", "billed", "suggested AND billed")),
        *(F.count_distinct(F.when(F.col(origin), F.col("patient_id"))) for origin in ("suggested", "billed")),
    )
    found = {rule: rest for rule, *rest in counts.collect()}
    result = {}
    for number, name in names.items():
        held_out, suggested, billed, both, *patients = found.get(number, [0] * 6)
        ppv, sensitivity = (share(both, *pair) for pair in zip((suggested, billed), patients, strict=True))
        result[name] = Validity(held_out, suggested, billed, both, *ppv, *sensitivity)
    return result


def share(part: int, whole: int, patients: int) -> tuple[float | None, tuple[float, float] | None]:
    """A rate with Wilson's 95% interval, for a sample of `patients`: one patient's encounters are not independent."""
    if not whole:
        return None, None
    rate, weight = part / whole, _Z**2 / patients
    middle, reach = rate + weight / 2, math.sqrt(weight * (rate * (1 - rate) + weight / 4))
    return rate, (max((middle - reach) / (1 + weight), 0), min((middle + reach) / (1 + weight), 1))
