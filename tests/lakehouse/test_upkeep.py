import json
import time

import pytest
from pyspark.sql import functions as F

import medcode_spark as medcode
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Tables
from tests.support.lakehouse import rows
from tests.support.mimic import note, write_export


def live_files(spark, table):
    return spark.sql(f"DESCRIBE DETAIL delta.`{table}`").collect()[0].numFiles


@pytest.mark.parametrize(("nights", "most"), [(7, 3), pytest.param(220, 50, marks=pytest.mark.slow)])
def test_nightly_appends_are_compacted_and_lose_nothing(spark, lakehouse, nights, most):
    tables, counts = Tables(spark, Lakehouse.at(lakehouse)), []
    sooner = {"spark.databricks.delta.autoCompact.minNumFiles": most} if most < 50 else {}
    with session_settings(spark, sooner):
        for night in range(nights):
            results = spark.range(10, numPartitions=1).select(F.col("id").cast("string").alias("encounter_id"))
            tables.append("results", results.withColumn("revision", F.lit(night)))
            counts.append(live_files(spark, lakehouse / "results"))
    assert max(counts) <= most
    assert rows(spark, lakehouse, "SELECT count(*) FROM results") == [(10 * nights,)]
    assert rows(spark, lakehouse, "SELECT revision, count(*) FROM coded_encounters GROUP BY 1") == [(nights - 1, 10)]


@pytest.mark.slow
def test_a_weekly_sweep_deletes_only_expired_files(spark, lakehouse, tmp_path):
    def ingest(text, diagnosis):
        export = write_export(tmp_path / "export", [note(1, 1, 1, text)], [(1, 1, 1, diagnosis)])
        medcode.ingest_mimic3(spark, lakehouse, export)

    def dead_files(table):
        return len(list(lakehouse.glob(f"{table}/*.parquet"))) - live_files(spark, lakehouse / table)

    spark.sql(
        f"ALTER TABLE delta.`{lakehouse}/notes` "
        "SET TBLPROPERTIES ('delta.deletedFileRetentionDuration' = 'interval 1 second')"
    )
    ingest("First.", "486")
    ingest("Amended.", "4280")
    assert dead_files("notes") > 0
    (lakehouse / "upkeep.json").write_text(json.dumps({"swept_at": time.time() - 8 * 24 * 3600}))
    ingest("Amended.", "4280")
    assert dead_files("notes") == 0 < dead_files("billed_codes")
    assert rows(spark, lakehouse, "SELECT text FROM notes WHERE note_id = '1'") == [("Amended.",)]
