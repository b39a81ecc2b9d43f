"""Frozen cohorts: a row in `cohorts` for each version, and its rows in `cohort_members`."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic import TypeAdapter
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.cohorts.definition import NAME, Definition
from medcode_spark.cohorts.selection import Step
from medcode_spark.cohorts.validity import Validity
from medcode_spark.defaults import SAMPLE_SEED
from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.tables import Tables

REFERENCE = re.compile(rf"({NAME})(?:/(\d{{1,9}}))?")


@dataclass(frozen=True, kw_only=True)
class CohortSummary:
    name: str
    version: int
    cohort_id: str
    fingerprint: str
    """A hash of the definition, its codes, the model and the table versions."""
    level: str
    patients: int
    encounters: int
    predicted: int
    """Members who rest on a model's suggestions."""
    attrition: list[Step]
    coverage: dict[str, dict[str, int]]
    """For each entry, the encounters in the period by what is known of them."""
    model: str | None
    model_digest: str | None
    table_versions: dict[str, int]
    codes_the_model_lacks: dict[str, list[str]]
    """For each entry, those of its codes that were ever billed."""
    validity: dict[str, Validity]
    synthetic: bool


@dataclass(frozen=True)
class Cohort:
    summary: CohortSummary
    definition: str
    """As JSON."""
    members: DataFrame = field(repr=False)

    def sample(self, size: int, seed: int = SAMPLE_SEED) -> DataFrame:
        """Draw members for chart review.

        Args:
            size: How many.
            seed: With the same seed, a larger sample starts with the smaller one.

        Returns:
            Rows of `members`.
        """
        unit = F.col(f"{self.summary.level}_id")
        return self.members.orderBy(F.sha2(F.concat(F.lit(f"{seed} "), unit), 256)).limit(size)


_SUMMARY = TypeAdapter(CohortSummary)


def freeze(tables: Tables, summary: CohortSummary, definition: Definition, members: DataFrame) -> Cohort:
    """Stores a version. The members are written first, so a cohort that is listed is whole."""
    tables.append("cohort_members", members.withColumn("cohort_id", F.lit(summary.cohort_id)))
    row = {name: getattr(summary, name) for name in ("cohort_id", "name", "version", "model", "model_digest")}
    row["definition"] = definition.model_dump_json(by_alias=True, exclude_defaults=True)
    row |= {"table_versions": json.dumps(summary.table_versions), "summary": _SUMMARY.dump_json(summary).decode()}
    tables.append_row("cohorts", row | {"created_at": datetime.now(UTC)})
    return _cohort(tables, row["summary"], row["definition"])


def stored_cohort(tables: Tables, name: str, version: int | None = None) -> Cohort | None:
    """This version of the cohort, or its latest. None if there is none."""
    rows = tables.read("cohorts").where((F.col("name") == name) & (F.col("version") == (version or F.col("version"))))
    found = rows.orderBy(F.desc("version"), F.desc("created_at")).select("summary", "definition").take(1)
    return _cohort(tables, *found[0]) if found else None


def open_cohort(tables: Tables, reference: str) -> Cohort:
    """The stored cohort `NAME` or `NAME/version`. The error lists the names that exist."""
    match = REFERENCE.fullmatch(reference)
    if match and (found := stored_cohort(tables, match[1], int(match[2] or 0))):
        return found
    known = ", ".join(cohort_names(tables)[:20]) or "none"
    raise MedcodeError(f"There is no cohort {reference}. Give a definition's file, or a stored name: {known}.")


def cohort_names(tables: Tables) -> list[str]:
    return sorted(name for (name,) in tables.read("cohorts").select("name").distinct().collect())


def _cohort(tables: Tables, stored: str, definition: str) -> Cohort:
    summary = _SUMMARY.validate_json(stored)
    members = tables.read("cohort_members").where(F.col("cohort_id") == summary.cohort_id).drop("cohort_id")
    return Cohort(summary, definition, members)
