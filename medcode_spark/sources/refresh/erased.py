"""Keeps erased patients out, under their old id or a new one."""

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medcode_spark.errors import InputError
from medcode_spark.lakehouse.erasure import erased_digest, erased_note_digest, tombstone
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.sources.formats.cells import located
from medcode_spark.sources.refresh.ownership import KEEP_IDS_APART
from medcode_spark.sources.staging import written_out
from medcode_spark.storage import Location


class Screened(NamedTuple):
    rows: DataFrame
    """Those of erased patients have the kind `erased`."""
    new_ids: list[str]
    """Ids that the source has since given to erased patients."""
    stored_ids: list[str]
    """Ids of stored patients to whom the source gives an erased patient's stay or id. Only the user may erase them."""


def screen_erased(staged: DataFrame, tables: Tables, source: str, folder: Location) -> Screened:
    """Raises if the export gives an erased stay of another source to a patient who is not known to be erased."""
    erased = tables.read("erased").groupBy("digest").agg(F.min("source").alias("source"))
    erased = erased.select("digest", F.coalesce("source", F.lit(source)).alias("source"))
    rows = staged
    for name, digest in (
        ("erased_patient", erased_digest("patient")),
        ("erased_former", erased_digest("patient", "former_id")),
        ("erased_stay", erased_digest("encounter")),
        ("erased_note", erased_note_digest()),
    ):
        rows = _with_match(rows, digest, erased, name)
    encounters = tables.read("encounters")
    new_ids, stored_ids = _linked_ids(rows, encounters, source)
    of_patient = F.coalesce("erased_patient", "erased_former").isNotNull() | F.col("patient_id").isin(new_ids)
    # A row that names no patient goes by its encounter. One misfiled note does not make a stored stay theirs.
    theirs = rows.where(of_patient).select("kind", "encounter_id")
    unknown = theirs.join(encounters, "encounter_id", "anti").select("encounter_id")
    stays = theirs.where("kind = 'encounter'").select("encounter_id").union(unknown)
    listed = stays.select(erased_digest("encounter").alias("digest"), F.lit(source).alias("source")).distinct()
    rows = _with_match(rows, F.when(F.col("patient_id").isNull(), erased_digest("encounter")), listed, "listed_stay")
    gone = of_patient | F.coalesce("erased_stay", "erased_note", "listed_stay").isNotNull()
    kind = F.when(gone, "erased").otherwise(F.col("kind"))
    screened = rows.withColumn("kind", kind).select(staged.columns)
    return Screened(written_out(screened, folder / "screened"), new_ids, stored_ids)


def remember_erased(tables: Tables, screened: Screened, source: str) -> None:
    """Tombstones erased patients' new ids and new stays, whose other rows may come later and alone."""
    in_use = screened.rows.where("kind != 'erased'").select("encounter_id")
    in_use = in_use.union(tables.read("encounters").select("encounter_id"))
    stays = screened.rows.where("kind = 'erased'").join(in_use, "encounter_id", "anti")
    new_ids = F.explode(F.array(*map(F.lit, screened.new_ids)).cast("array<string>")).alias("patient_id")
    patients = tables.spark.range(1, numPartitions=1).select(new_ids).select(erased_digest("patient"))
    digests = stays.select(erased_digest("encounter").alias("digest")).union(patients)
    tombstone(tables, digests.withColumn("source", F.lit(source)))


def _with_match(rows: DataFrame, digest: Column, erased: DataFrame, name: str) -> DataFrame:
    """Adds the column `name`: the source of the tombstone with that digest, or null if there is none."""
    listed = F.broadcast(erased.toDF("digest", name))
    return rows.join(listed, digest == F.col("digest"), "left").drop("digest")


def _linked_ids(rows: DataFrame, encounters: DataFrame, source: str) -> tuple[list[str], list[str]]:
    """Ids that are not erased but share a row with what is: those that the lakehouse lacks, and those that it has."""
    other_id = F.when(F.col("erased_patient").isNull(), F.col("patient_id")).when(
        F.col("erased_former").isNull(), F.col("former_id")
    )
    # Another source's stay may only share its id with the erased one.
    certain = F.coalesce("erased_patient", "erased_former", "erased_note").isNotNull() | (
        F.col("erased_stay") == source
    )
    links = (
        rows.where(certain | F.col("erased_stay").isNotNull())
        .groupBy(other_id.alias("patient_id"))
        .agg(F.max(certain).alias("certain"), F.min(F.struct("file", "line", "erased_stay")).alias("row"))
        .where("patient_id IS NOT NULL")
        .join(encounters.select("patient_id", F.lit(True).alias("stored")).distinct(), "patient_id", "left")
        .collect()
    )
    for link in links:
        if not link.certain:
            raise InputError(
                f"{located(link.row.file, link.row.line)}: the encounter's id is that of an erased patient's stay from "
                f"the source {link.row.erased_stay}. {KEEP_IDS_APART} If it is the same patient, map `merges`."
            )
    return (
        sorted(link.patient_id for link in links if not link.stored),
        sorted(link.patient_id for link in links if link.stored),
    )
