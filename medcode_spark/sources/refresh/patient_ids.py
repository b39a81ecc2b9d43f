"""Files every row under the id that its patient has today."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.errors import InputError
from medcode_spark.lakehouse.identities import moved_stays
from medcode_spark.lakehouse.reconcile import Update, apply_update
from medcode_spark.lakehouse.tables import Tables, materialised, retry_on_conflict
from medcode_spark.sources.formats.cells import located
from medcode_spark.sources.refresh.records import sent_stays
from medcode_spark.sources.staging import Export
from medcode_spark.storage import Location

# `results` is append-only. Its hash covers the patient's id, so the next coding run renews it.
_REFILED_TABLES = ("notes", "decisions")


@dataclass(frozen=True)
class Merges:
    """The merges that are stored or in the export."""

    tables: Tables
    survivors: DataFrame | None
    """Each `former_id` and the `patient_id` at the end of its chain of merges. None if there is no merge."""

    @classmethod
    def of(cls, tables: Tables, export: Export, folder: Location) -> "Merges":
        merges = [tables.read("merges")] if tables.has("merges") else []
        merges += [export.of_kind("merge")] if export.has("merge") else []
        pairs = {old: new for rows in merges for old, new in rows.select("former_id", "patient_id").collect()}
        if not (survivors := final_ids(pairs)):
            return cls(tables, None)
        rows = tables.spark.createDataFrame(list(survivors.items()), "former_id string, patient_id string")
        return cls(tables, materialised(rows.coalesce(1), folder / "merges"))

    def applied_to(self, rows: DataFrame) -> DataFrame:
        if self.survivors is None or "patient_id" not in rows.columns:
            return rows
        joined = rows.join(F.broadcast(self.survivors.toDF("patient_id", "survivor")), "patient_id", "left")
        return joined.withColumn("patient_id", F.coalesce("survivor", "patient_id")).select(rows.columns)

    def read(self, name: str) -> DataFrame:
        """A table as it will be once the merges are stored."""
        return self.applied_to(self.tables.read(name))

    def applied_to_export(self, export: Export) -> Export:
        """The surviving id's row says who the patient is, so a merged id's own row is dropped."""
        if self.survivors is None:
            return export
        patients = export.of_kind("patient").join(self.survivors.toDF("patient_id", "survivor"), "patient_id", "anti")
        others = self.applied_to(export.rows.where("kind NOT IN ('patient', 'merge')"))
        return replace(export, rows=others.unionByName(patients).unionByName(export.of_kind("merge")))

    def store(self, export: Export) -> None:
        if export.has("merge"):
            self.tables.ensure("merges")
            sent = export.of_kind("merge").select("former_id", "patient_id", F.lit(export.source.name).alias("source"))
            apply_update(self.tables, Update("merges", sent.where("former_id != patient_id"), sent.select("former_id")))
        if self.survivors is not None:
            for table in ("encounters", *_REFILED_TABLES):
                _refile(self.tables, table, self.survivors)


def final_ids(merges: Mapping[str, str]) -> dict[str, str]:
    """Follows each chain of merges to its end. An id that is merged into itself is not merged."""
    final = {}
    for former in merges:
        current, seen = former, set()
        while merges.get(current, current) != current:
            if current in seen:
                raise InputError(
                    "The merges form a circle, so no id survives. To undo an earlier merge, add a row that merges its "
                    "former id into itself."
                )
            seen.add(current)
            current = merges[current]
        if current != former:
            final[former] = current
    return final


def without_former_ids(export: Export, merges: Merges, folder: Location) -> Export:
    """Corrects rows that still give a moved stay its former patient. Only the stay's own source can move it back."""
    moved = moved_stays(merges.read("superseded"), merges.read("encounters"))
    sent = export.rows.groupBy("encounter_id").agg(
        F.max(F.when(F.col("kind") == "encounter", F.col("patient_id"))).alias("listed"),
        F.collect_set("patient_id").alias("named"),
    )
    keeps_patient = (F.col("source") != export.source.name) | F.array_contains("named", F.col("patient_id"))
    right_id = F.when((F.col("source") == export.source.name) & F.col("listed").isNotNull(), F.col("listed")).when(
        keeps_patient, F.col("patient_id")
    )
    corrections = moved.join(sent, "encounter_id").select(
        "encounter_id", F.col("former_id").alias("patient_id"), right_id.alias("right_id")
    )
    rows = export.rows.join(
        F.broadcast(materialised(corrections, folder / "corrections")), ["encounter_id", "patient_id"], "left"
    )
    rows = rows.withColumn("patient_id", F.coalesce("right_id", "patient_id"))
    return replace(export, rows=rows.select(export.rows.columns))


def with_patients_of_stays(export: Export, encounters: DataFrame) -> Export:
    """Gives each note its encounter's patient. A note without a patient could never be erased, so it is refused."""
    patients = (
        sent_stays(export)
        .select("encounter_id", F.col("patient_id").alias("sent_id"))
        .join(encounters.select("encounter_id", "patient_id"), "encounter_id", "left")
        .select("encounter_id", F.coalesce("sent_id", "patient_id").alias("stay_patient"))
    )
    rows = export.rows.join(F.broadcast(patients), "encounter_id", "left")
    rows = rows.withColumn("patient_id", F.coalesce("patient_id", "stay_patient")).select(export.rows.columns)
    for file, line in rows.where("kind = 'note' AND patient_id IS NULL").select("file", "line").take(1):
        raise InputError(
            f"{located(file, line)}: the note has no known encounter, and so no patient. Map `patient_id`."
        )
    return replace(export, rows=rows)


def refile_moved_stays(tables: Tables) -> None:
    """A stay takes its notes, from every source, and its reviewers' decisions to its new patient."""
    moved = moved_stays(tables.read("superseded"), tables.read("encounters"))
    for table in _REFILED_TABLES:
        _refile(tables, table, moved.drop("source"))


def _refile(tables: Tables, table: str, changes: DataFrame) -> None:
    """Rows of a `former_id` get its `patient_id`. Any other column of `changes` must match too."""
    keys = [column for column in changes.columns if column not in ("former_id", "patient_id")]
    stored = tables.read(table).withColumnRenamed("patient_id", "former_id")
    if tables.has(table) and not stored.join(changes, ["former_id", *keys], "semi").isEmpty():
        matches = " AND ".join(["stored.patient_id = new.former_id", *(f"stored.{key} = new.{key}" for key in keys)])
        clauses = f"ON {matches} WHEN MATCHED THEN UPDATE SET patient_id = new.patient_id"
        retry_on_conflict(lambda: tables.merge(table, changes, clauses))
