"""What an export says of its stays and bills. A bill is an encounter's codes of one system."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from medcode_spark.sources.staging import Export

NOTE_KINDS = ("note", "marked_as_error")
BILL_KINDS = ("code", "no_code", "other_system", "problem_list")
STAY_FACTS = ("encounter_class", "service", "payer", "discharge_status")
TABLES_BY_KIND = {"note": "notes", "bill": "billed_codes"}
BILL = ["encounter_id", "system"]
CODE = [*BILL, "code"]


def sent_stays(export: Export) -> DataFrame:
    """Each encounter that a row names. `listing` is null unless the export has a row for the encounter itself."""
    listed, has_patient = F.col("kind") == "encounter", F.col("patient_id").isNotNull()
    return (
        export.rows.where("encounter_id IS NOT NULL AND kind NOT IN ('subset', 'marked_as_error', 'earlier_version')")
        .groupBy("encounter_id")
        .agg(
            F.coalesce(F.max(F.when(listed, F.col("patient_id"))), F.max("patient_id")).alias("patient_id"),
            F.max(F.when(listed, F.struct("at", "until", *STAY_FACTS))).alias("listing"),
            F.max("split").alias("published_split"),
            F.min(F.when(has_patient, F.struct("file", "line"))).alias("place"),
        )
    )


def sent_bills(export: Export) -> DataFrame:
    """A row for each code, and each other input row, in every bill that it speaks for."""
    systems = F.explode(F.coalesce("speaks_for", F.array("system")))
    rows = export.of_kind(*BILL_KINDS).where("encounter_id IS NOT NULL")
    withdraws = F.expr("kind = 'no_code' AND code IS NOT NULL").alias("withdraws")
    return rows.select("encounter_id", systems.alias("system"), "file", "line", "written", withdraws)


def sent_codes(export: Export) -> DataFrame:
    """A code that is billed twice keeps its first rank."""
    first = F.min(F.struct(F.col("rank").isNull(), "rank", "poa")).alias("first")
    return export.of_kind("code").groupBy(CODE).agg(first).select(*CODE, "first.rank", "first.poa")


def with_ownership(stored: DataFrame, export: Export, encounters: DataFrame) -> DataFrame:
    """Adds `own` to stored codes: whether `source` is the export's.

    A bill from before format 4 has no source. It counts as this one's if its encounter came from this source, or if
    the export repeats one of its codes.
    """
    name = export.source.name
    repeated = export.of_kind("code").select(*CODE, F.lit(True).alias("repeated")).distinct()
    stays = encounters.select("encounter_id", F.col("source").alias("stay_source"))
    sign = F.col("source").isNull() & (F.col("repeated").isNotNull() | (F.coalesce("stay_source", F.lit(name)) == name))
    own = F.coalesce(F.col("source") == name, F.max(sign).over(Window.partitionBy(*BILL)))
    return (
        stored.join(repeated, CODE, "left")
        .join(stays, "encounter_id", "left")
        .select(*stored.columns, own.alias("own"))
    )
