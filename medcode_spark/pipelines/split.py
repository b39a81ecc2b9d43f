"""Chooses how encounters are split, now and in every later ingest."""

from datetime import date

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.reconcile import Update, apply_update
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.sources.periods import Periods
from medcode_spark.sources.refresh.updates import patient_split
from medcode_spark.storage import scratch


def split(
    spark: SparkSession, lakehouse: LakehouseLike, *, dev_from: date | None, test_from: date | None = None
) -> dict[str, int]:
    """Split the encounters into train, dev and test, now and in every later ingest.

    Args:
        spark: The Spark session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        dev_from: Patients first seen from this day on are `dev`. With None, a hash of the patient's id decides.
        test_from: Patients first seen from this day on are `test`.

    Returns:
        The number of encounters in each split.
    """
    place = Lakehouse.at(lakehouse).require()
    tables = Tables(spark, place)
    if test_from and not (dev_from and dev_from < test_from):
        raise MedcodeError("--test-from must come after --dev-from.")
    with scratch(place.scratch):
        encounters = tables.snapshot(["encounters"])["encounters"]
        if dev_from:
            periods = Periods(dev_from=dev_from, test_from=test_from)
            wanted = periods.split(encounters)
        else:
            kept = F.col("split") == "background"
            wanted = encounters.withColumn(
                "split", F.when(kept, "background").otherwise(patient_split(F.col("patient_id")))
            )
        counts = {row.split: row["count"] for row in sorted(wanted.groupBy("split").count().collect())}
        if dev_from and not counts.keys() >= {"train", "dev"}:
            found = ", ".join(f"{count:,} {name}" for name, count in counts.items())
            raise MedcodeError(f"Those dates leave train or dev empty ({found}). Nothing was changed.")
        if dev_from:
            place.periods.write_json(periods.model_dump(mode="json"))
        else:
            place.periods.remove()
        apply_update(tables, Update("encounters", wanted, scope=wanted.select("encounter_id")))
    return counts
