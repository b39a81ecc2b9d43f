"""Makes whole bills of an export that holds only the codes that changed, as FHIR's `_since` gives."""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.lakehouse.tables import materialised
from medcode_spark.sources.refresh.records import BILL, CODE, sent_bills
from medcode_spark.sources.staging import Export
from medcode_spark.storage import Location


def with_stored_codes(export: Export, billed: DataFrame, folder: Location) -> Export:
    """Adds the source's stored codes that the export does not name. A code that it repeats without a rank or a
    present-on-admission value keeps the stored one, which may have come from its encounter's resource.
    """
    name = export.source.name
    own = billed.where((F.col("source") == name) | F.array_contains("other_sources", name))
    stored = own.join(sent_bills(export), BILL, "semi").select(*CODE, "rank", "poa")
    stored = materialised(stored, folder / "stored-codes")  # the table changes before these rows are last read
    unnamed = stored.join(export.of_kind("code", "no_code"), CODE, "anti").withColumn("kind", F.lit("code"))
    sent = export.of_kind("code").join(stored.toDF(*CODE, "stored_rank", "stored_poa"), CODE, "left")
    sent = sent.withColumns({column: F.coalesce(column, f"stored_{column}") for column in ("rank", "poa")})
    rows = export.rows.where("kind != 'code'").unionByName(sent.select(export.rows.columns))
    # A file that only withdraws codes is not a faulty one.
    return replace(export, rows=rows.unionByName(unnamed, allowMissingColumns=True), files_without_codes=frozenset())
