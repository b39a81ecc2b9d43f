"""The ids that a patient has had. An id changes when records are merged, or when a stay moves to another id."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.lakehouse.tables import Tables


@dataclass(frozen=True)
class Identity:
    ids: frozenset[str]
    """Every id of this one patient."""
    related: frozenset[str]
    """Ids that gave a stay to this patient, or took one, and may be someone else's."""


def moved_stays(superseded: DataFrame, encounters: DataFrame) -> DataFrame:
    """`encounter_id`, a `former_id` that it was filed under, and today's `patient_id` and `source`."""
    earlier = superseded.where("kind = 'encounter'").selectExpr("encounter_id", "patient_id AS former_id").distinct()
    moved = earlier.join(encounters.select("encounter_id", "patient_id", "source"), "encounter_id")
    return moved.where("former_id != patient_id")


def identity_of(tables: Tables, patient_ids: Collection[str]) -> Identity:
    """Two ids are one patient's if a source merged them, or if all of one's stays have moved to the other."""
    same = [tuple(row) for row in tables.read("merges").select("former_id", "patient_id").collect()]
    encounters = tables.read("encounters")
    in_use = encounters.select(F.col("patient_id").alias("former_id"), F.lit(True).alias("in_use"))
    moves = (
        moved_stays(tables.read("superseded"), encounters)
        .join(in_use, "former_id", "left")
        .groupBy("former_id")
        .agg(F.collect_set("patient_id"), F.max("in_use"))
        .collect()
    )
    same += [(former, later[0]) for former, later, used in moves if len(later) == 1 and not used]
    ids = _connected(patient_ids, same)
    pairs = [{former, one} for former, later, _ in moves for one in later]
    return Identity(ids, related=frozenset(one for pair in pairs if pair & ids for one in pair - ids))


def _connected(start: Collection[str], pairs: Iterable[tuple[str, ...]]) -> frozenset[str]:
    neighbours: dict[str, set[str]] = defaultdict(set)
    for pair in pairs:
        for one in pair:
            neighbours[one].update(pair)
    found, newest = set(start), set(start)
    while newest := {other for one in newest for other in neighbours[one]} - found:
        found |= newest
    return frozenset(found)
