"""Which patients a model learnt from."""

from collections.abc import Sequence
from contextlib import suppress

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.lakehouse.tables import Snapshot, Tables
from medcode_spark.manifest import Manifest


def record_patients(snapshot: Snapshot, digest: str, splits: Sequence[str]) -> None:
    if splits:
        patients = _patients_in(snapshot["encounters"], splits).withColumn("model_digest", F.lit(digest))
        snapshot.tables.append("training_patients", patients)


def training_patients(tables: Tables, manifest: Manifest) -> DataFrame:
    """For a model with no record: those in its splits when it was trained, if that is still known, and now."""
    recorded = tables.read("training_patients").where(F.col("model_digest") == manifest.digest).select("patient_id")
    if not manifest.splits or not recorded.isEmpty():
        return recorded
    patients = _patients_in(tables.read("encounters"), manifest.splits)
    with suppress(PySparkException):
        earlier = _patients_in(Snapshot(tables, manifest.table_versions)["encounters"], manifest.splits)
        earlier.count()  # raises if that version's files are gone
        patients = patients.union(earlier)
    return patients


def _patients_in(encounters: DataFrame, splits: Sequence[str]) -> DataFrame:
    """Unlabelled text counts too: word vectors are learnt from it."""
    return encounters.where(F.col("split").isin(*splits, "background")).select("patient_id").distinct()
