"""A driver or an executor dies in mid-job, on a cluster whose executors are processes of their own."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyspark
import pytest
import yaml

import medcode_spark as medcode
from medcode_spark.lakehouse.jars import delta_jars
from tests.support.lakehouse import MEDCODE, current_results, kill_tree, rows
from tests.support.refreshes import Lake, Note, write_source

QUICK_JVM = "-XX:TieredStopAtLevel=1"


def killed(victim, arguments, lake, sign):
    """Runs the command until a file that matches `sign` appears."""
    settings = {
        "spark.master": "local-cluster[1,1,1024]",
        "spark.executor.extraClassPath": os.pathsep.join(map(str, delta_jars(download=True))),
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
    }
    environment = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_SCALA_VERSION": "2.13"}
    environment["MEDCODE_SPARK_CONF"] = f"spark.driver.extraJavaOptions={QUICK_JVM}"
    if victim == "executor":
        environment["SPARK_HOME"] = str(Path(pyspark.__file__).parent)
        environment["MEDCODE_SPARK_CONF"] = " ".join(map("=".join, settings.items()))
    process = subprocess.Popen([MEDCODE, *arguments, "--lakehouse", lake], env=environment)
    while not list(lake.glob(sign)):
        assert process.poll() is None
        time.sleep(0.05)
    if victim == "executor":
        lost = []
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                lost += [child] * ("CoarseGrainedExecutorBackend" in " ".join(child.cmdline()))
        lost[0].kill()
        process.wait()  # Spark may make good the loss, or the job may fail
    else:
        kill_tree(process)


def test_a_refresh_that_is_killed_between_two_tables_can_be_repeated_but_not_undone(spark, tmp_path):
    lake, monday = Lake(spark, tmp_path), {"notes": [Note("1", "s", "old", "A"), Note("2", "s", "old", "Wrong.")]}
    lake.ingest("ehr", **monday)
    tuesday = {"notes": [Note("1", "s", "new", "B")], "billed_codes": [("s", "I10")], "complete": True}
    (mapping := tmp_path / "tuesday.yaml").write_text(yaml.safe_dump(write_source(tmp_path / "tue", "ehr", **tuesday)))
    killed("driver", ["ingest", "table", mapping], lake.path, "encounters/_delta_log/*2.json")
    assert lake.texts() == {"1": "A", "2": "Wrong."}
    assert lake.ingest("ehr", **monday).older_because
    lake.ingest("ehr", **tuesday)
    assert lake.rows("SELECT patient_id, text, code FROM notes JOIN billed_codes USING (encounter_id)") == [
        ("new", "B", "I10")
    ]
    assert list((lake.path / "scratch").iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(("victim", "sign"), [("driver", "encounters/*.parquet"), ("executor", "notes/*.parquet")])
def test_ingest(spark, hospital, trained, tmp_path, victim, sign):
    killed(victim, ["ingest", "mimic3", hospital], lake := tmp_path / "lake", sign)
    medcode.ingest_mimic3(spark, lake, hospital)
    for table in ("notes", "encounters", "patients", "billed_codes", "code_titles"):
        query = f"SELECT to_json(struct(*)) FROM {table} ORDER BY 1"
        assert rows(spark, lake, query) == rows(spark, trained[0], query)
    assert list((lake / "scratch").iterdir()) == []


@pytest.mark.slow
def test_coding_loses_its_executor(spark, lakehouse, clean):
    killed("executor", ["code", "small", "--part-chars", "80000"], lakehouse, "results/*.parquet")
    medcode.code(spark, lakehouse, "small")
    assert current_results(spark, lakehouse) == clean[2]
    assert rows(spark, lakehouse, "SELECT count(*) FROM results") == [(500,)]
