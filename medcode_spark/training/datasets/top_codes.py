"""The most frequent codes, and the tables as they would be if no other code existed."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.records import Code

USUAL_TOP = 50
_PUBLISHED_SPLITS = ("train", "dev", "test")


def most_frequent(snapshot: Snapshot, systems: Sequence[str], splits: Sequence[str], count: int) -> tuple[Code, ...]:
    """Counted in `splits`. For a published subset it is all three, which is how its makers counted."""
    counted = _PUBLISHED_SPLITS if _published(snapshot, count) is not None else splits
    rows = (
        snapshot["billed_codes"]
        .where(F.col("system").isin(*systems))
        .join(snapshot["encounters"].where(F.col("split").isin(*counted)), "encounter_id", "semi")
        .groupBy("system", "code")
        .count()
        .orderBy(F.desc("count"), "system", "code")
        .take(count)
    )
    return tuple(Code(row.system, row.code) for row in rows)


def narrowed(snapshot: Snapshot, billed: DataFrame, codes: Sequence[Code], count: int) -> tuple[DataFrame, DataFrame]:
    """`encounters` and `billed_codes` for the top `count` codes."""
    encounters, listed = snapshot["encounters"], _published(snapshot, count)
    if listed is not None:
        # By split too: a stay that the two lists place differently could be both trained and scored on.
        encounters = encounters.join(listed, ["encounter_id", "split"], "semi")
    wanted = F.concat_ws(" ", "system", "code").isin([" ".join(code) for code in codes])
    return encounters, billed.where(wanted)


def _published(snapshot: Snapshot, count: int) -> DataFrame | None:
    if "subsets" not in snapshot.versions:
        return None
    listed = snapshot["subsets"].where(F.col("subset") == str(count))
    return None if listed.isEmpty() else listed
