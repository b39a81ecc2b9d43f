"""Removes one patient from the lakehouse for good."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.erasure import bury, delete, purge
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.schema import TABLES, tombstone
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.manifest import is_model, read_manifest
from medcode_spark.progress import log
from medcode_spark.registry.lookup import has_registry, open_registry
from medcode_spark.storage import scratch

_IDS = ("patient_id", "encounter_id", "note_id")
# Each names rows of the tables before it, so a killed erasure finds the rest when it is run again.
_LAST = ("notes", "encounters")


@dataclass(frozen=True)
class Erasure:
    rows: dict[str, int]
    """By table."""
    models: list[str]
    """Those that learnt from the patient. They are left as they are."""
    erased: bool


def erase(spark: SparkSession, lakehouse: LakehouseLike, patient_id: str, *, dry_run: bool = False) -> Erasure:
    """Deletes the patient's rows and every older version of the tables. `dry_run` only says what would go."""
    place = Lakehouse.at(lakehouse).require()
    tables = Tables(spark, place)
    with scratch(place.scratch, alone=not dry_run):
        ids, names = _ids_of(tables, patient_id), [name for name in TABLES if _id_columns(name) and tables.has(name)]
        rows = {
            name: _rows_of(tables, name, ids).count()
            for name in (*(name for name in names if name not in _LAST), *_LAST)
        }
        buried = ids["patient_id"].join(tables.read("erased"), tombstone("patient") == F.col("digest"))
        if not any(rows.values()) and buried.isEmpty():
            raise MedcodeError("No patient has that id. Ids are compared exactly, with their case and leading zeros.")
        models = _models_of(tables, patient_id)
        if not dry_run:
            tables.upgrade()  # an older release would load the patient again, and now refuses the lakehouse
            bury(tables, ids["patient_id"], "patient")
            bury(tables, ids["encounter_id"], "encounter")
            for name, count in rows.items():
                log.info("Erasing from %s", name)
                for column in _id_columns(name) if count else ():
                    if column == _id_columns(name)[0] or not _rows_of(tables, name, ids).isEmpty():
                        delete(tables, name, ids[column])
                purge(tables, name)
            # Unfinished training rests on the old versions, and word vectors are built again when needed.
            searches = [file for search in place.tuning.children() for file in search.children()]
            for stale in (
                place.checkpoints,
                place.embeddings,
                *(file for file in searches if file.name != "best.yaml"),
            ):
                stale.remove()
    return Erasure({name: count for name, count in rows.items() if count}, models, erased=not dry_run)


def _id_columns(table: str) -> list[str]:
    return [column for column in _IDS if f"{column} string" in TABLES[table].columns]


def _ids_of(tables: Tables, patient_id: str) -> dict[str, DataFrame]:
    """As values, which stay the same while the rows go."""
    own = F.col("patient_id") == patient_id
    stays = [row[0] for row in tables.read("encounters").where(own).select("encounter_id").collect()]
    notes = [
        row[0]
        for row in tables.read("notes").where(own | F.col("encounter_id").isin(stays)).select("note_id").collect()
    ]
    return {
        column: tables.spark.range(1).select(
            F.explode(F.array(*map(F.lit, values)).cast("array<string>")).alias(column)
        )
        for column, values in zip(_IDS, ([patient_id], stays, notes), strict=True)
    }


def _rows_of(tables: Tables, table: str, ids: dict[str, DataFrame]) -> DataFrame:
    rows, columns = tables.read(table), _id_columns(table)
    for column in columns:
        rows = rows.join(ids[column].withColumn(f"by_{column}", F.lit(True)), column, "left")
    return rows.where(F.coalesce(*(f"by_{column}" for column in columns)))


def _models_of(tables: Tables, patient_id: str) -> list[str]:
    place, own = tables.lakehouse, F.col("patient_id") == patient_id
    by_model = tables.read("training_patients").groupBy("model_digest").agg(F.max(own))
    recorded = {row[0]: row[1] for row in by_model.collect()}
    splits = {split for (split,) in tables.read("encounters").where(own).select("split").collect()}
    digests = [digest for digest, had in recorded.items() if had]
    for folder in filter(is_model, place.models.children()):
        if folder.name not in recorded and (used := read_manifest(folder).splits) and splits & {*used, "background"}:
            digests.append(folder.name)
    names = open_registry(place).versions_by_digest() if digests and has_registry(place) else {}
    return sorted(name for digest in digests for name in names.get(digest, [(place.models / digest).uri]))
