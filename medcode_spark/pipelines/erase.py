"""Removes one patient from the lakehouse for good."""

from collections.abc import Collection
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.erasure import delete, erased_digest, erased_note_digest, purge, tombstone
from medcode_spark.lakehouse.identities import identity_of
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.schema import TABLES, record_hash
from medcode_spark.lakehouse.small_jobs import tuned_for_size
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.manifest import is_model, read_manifest
from medcode_spark.progress import log
from medcode_spark.registry.lookup import has_registry, open_registry
from medcode_spark.storage import scratch

_ID_COLUMNS = ("patient_id", "encounter_id", "note_id")
# These say which other rows are the patient's. They go last, so that a killed erasure can be run again.
_LAST = ("notes", "superseded", "merges", "encounters")


@dataclass(frozen=True)
class Erasure:
    rows: dict[str, int]
    """The number of the patient's rows in each table that has any."""
    models: list[str]
    """Those that learnt from the patient, under any id. They are left as they are."""
    erased: bool
    """False for a dry run."""
    patient_ids: list[str]
    """Every id that the patient has had."""
    related_ids: list[str]
    """Ids that gave the patient a stay, or took one, but are not known to be theirs. They are not erased."""


def erase(spark: SparkSession, lakehouse: LakehouseLike, patient_id: str, *, dry_run: bool = False) -> Erasure:
    """Delete a patient's rows and every older version of the tables, and keep later ingests from loading them.

    Args:
        spark: The Spark session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        patient_id: The patient's id, or one that they had before a merge.
        dry_run: Only say what would go.

    Returns:
        The rows and ids that were erased, and the models that must be trained again.
    """
    place = Lakehouse.at(lakehouse).require()
    tables = Tables(spark, place)
    with scratch(place.scratch, alone=not dry_run), tuned_for_size(tables):
        identity = identity_of(tables, {patient_id, *_half_erased(tables)})
        ids = _ids_of(tables, identity.ids)
        names = [*(name for name in TABLES if name not in _LAST and _id_columns(name)), *_LAST]
        rows = {name: _rows_of(tables, name, ids).count() for name in filter(tables.has, names)}
        if not any(rows.values()) and _erased_among(tables, ids["patient_id"]).isEmpty():
            raise MedcodeError("No patient has that id. Ids are compared exactly, with their case and leading zeros.")
        models = _models_of(tables, ids)
        if not dry_run:
            tombstone(tables, _digests(tables, ids))
            for name, count in rows.items():
                log.info("Erasing from %s", name)
                for column in _id_columns(name) if count else ():
                    if column == _id_columns(name)[0] or not _rows_of(tables, name, ids).isEmpty():
                        delete(tables, name, ids[column])
                purge(tables, name)
            _remove_derived_files(place)
    counted = {name: count for name, count in rows.items() if count}
    return Erasure(counted, models, not dry_run, sorted(identity.ids), sorted(identity.related))


def _id_columns(table: str) -> list[str]:
    return [column for column in _ID_COLUMNS if f"{column} string" in TABLES[table].columns]


def _erased_among(tables: Tables, rows: DataFrame) -> DataFrame:
    return rows.join(tables.read("erased"), erased_digest("patient") == F.col("digest"), "semi")


def _half_erased(tables: Tables) -> list[str]:
    """Patients whose erasure was killed. It may already have deleted the link between their ids."""
    if not tables.has("erased"):
        return []
    return [one for (one,) in _erased_among(tables, tables.read("encounters").select("patient_id")).collect()]


def _ids_of(tables: Tables, patient_ids: Collection[str]) -> dict[str, DataFrame]:
    """For each id column, the patient's values. They are literals, which stay the same while the rows go."""
    own = F.col("patient_id").isin(*patient_ids)
    stays = [one for (one,) in tables.read("encounters").where(own).select("encounter_id").collect()]
    own_notes = tables.read("notes").where(own | F.col("encounter_id").isin(stays))
    notes = [one for (one,) in own_notes.select("note_id").collect()]
    one_row = tables.spark.range(1, numPartitions=1)
    return {
        column: one_row.select(F.explode(F.array(*map(F.lit, values)).cast("array<string>")).alias(column))
        for column, values in zip(_ID_COLUMNS, (patient_ids, stays, notes), strict=True)
    }


def _rows_of(tables: Tables, table: str, ids: dict[str, DataFrame]) -> DataFrame:
    rows, columns = tables.read(table), _id_columns(table)
    for column in columns:
        rows = rows.join(ids[column].withColumn(f"by_{column}", F.lit(True)), column, "left")
    return rows.where(F.coalesce(*(f"by_{column}" for column in columns)))


def _digests(tables: Tables, ids: dict[str, DataFrame]) -> DataFrame:
    stays = tables.read("encounters").join(ids["encounter_id"], "encounter_id", "semi")
    notes = tables.read("notes").join(ids["note_id"], "note_id", "semi")
    return (
        stays.select(erased_digest("encounter").alias("digest"), "source")
        .union(notes.select(erased_note_digest(), "source"))
        .union(ids["patient_id"].select(erased_digest("patient"), F.lit(None)))
    )


def _models_of(tables: Tables, ids: dict[str, DataFrame]) -> list[str]:
    """A model also counts if it learnt from the patient's stay or note while that was filed under another id."""
    place, superseded = tables.lakehouse, tables.read("superseded")
    notes = ids["note_id"].select(record_hash(F.lit("note"), F.col("note_id")).alias("record"))
    filed_under = (
        superseded.join(ids["encounter_id"], "encounter_id", "semi")
        .unionByName(superseded.join(notes, "record", "semi"))
        .select("patient_id")
        .union(ids["patient_id"])
    )
    trained = tables.read("training_patients").join(filed_under.withColumn("own", F.lit(True)), "patient_id", "left")
    recorded = {row[0]: row[1] for row in trained.groupBy("model_digest").agg(F.max("own")).collect()}
    splits = {split for (split,) in _rows_of(tables, "encounters", ids).select("split").collect()}
    digests = [digest for digest, own in recorded.items() if own]
    for folder in filter(is_model, place.models.children()):
        if folder.name not in recorded and (used := read_manifest(folder).splits) and splits & {*used, "background"}:
            digests.append(folder.name)
    names = open_registry(place).versions_by_digest() if digests and has_registry(place) else {}
    return sorted(name for digest in digests for name in names.get(digest, [(place.models / digest).uri]))


def _remove_derived_files(place: Lakehouse) -> None:
    """Unfinished training and searches rest on the old table versions, and word vectors are built again when needed."""
    searches = [file for search in place.tuning.children() for file in search.children() if file.name != "best.yaml"]
    for stale in (place.checkpoints, place.embeddings, *searches):
        stale.remove()
