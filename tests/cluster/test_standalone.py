"""The launchers in jobs/, on a standalone master whose executors cannot see the checkout."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pyspark
import pytest

from medcode_spark.lakehouse.jars import delta_jars
from tests.support.cluster import wait_for_ranks
from tests.support.installation import bare_environment, build_wheel
from tests.support.lakehouse import REPOSITORY, kill_tree, run
from tests.support.models import SMALL

pytestmark = pytest.mark.spark
SPARK_HOME = Path(pyspark.__file__).parent


@pytest.fixture(scope="module")
def submit(tmp_path_factory):
    """Gives the command and the options that run a job on two workers of one core each."""
    folder = tmp_path_factory.mktemp("cluster")
    python, wheel = (
        bare_environment(folder / "environment"),
        build_wheel(folder / "wheel").rename(folder / "medcode.zip"),
    )
    assert subprocess.run([python, "-c", "import medcode_spark"], cwd=folder, capture_output=True).returncode
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    master, quick_jvm = f"spark://127.0.0.1:{port}", "-XX:TieredStopAtLevel=1"
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment |= {"SPARK_HOME": str(SPARK_HOME), "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": str(python)}
    environment |= {
        "SPARK_DAEMON_JAVA_OPTS": f"{quick_jvm} -Dspark.master.rest.enabled=false",
        "SPARK_SCALA_VERSION": "2.13",
    }
    daemons = []

    def start(role, *arguments):
        command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{role}", "--host", "127.0.0.1"]
        record = folder / f"daemon-{len(daemons)}.log"
        with open(record, "w") as log:
            options = {"env": environment, "cwd": folder, "stdout": log, "stderr": log}
            daemons.append(subprocess.Popen([*command, "--webui-port", "0", *map(str, arguments)], **options))
        while not any(sign in record.read_text() for sign in ("ALIVE", "Successfully registered")):
            assert daemons[-1].poll() is None, record.read_text()
            time.sleep(0.2)

    example = (REPOSITORY / "conf/cluster.conf").read_text().splitlines()
    overrides = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.executor.memory": "1g",
        "spark.sql.shuffle.partitions": "2",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.driver.extraJavaOptions": quick_jvm,
        "spark.executor.extraJavaOptions": quick_jvm,
    }
    lines = [line for line in example if ".gpu." not in line] + [" ".join(pair) for pair in overrides.items()]
    (folder / "cluster.conf").write_text("\n".join(lines))
    command = [SPARK_HOME / "bin/spark-submit", "--master", master, "--properties-file", "cluster.conf"]
    command += ["--jars", ",".join(map(str, delta_jars(download=True))), "--py-files", wheel]
    try:
        start("master.Master", "--port", port)
        for number in range(2):
            start("worker.Worker", "--cores", 1, "--memory", "2g", "--work-dir", folder / f"worker-{number}", master)
        yield (
            lambda job, *arguments: [*command, REPOSITORY / f"jobs/run_{job}.py", *map(str, arguments), "--json"],
            {"env": environment, "cwd": folder},
        )
    finally:
        for daemon in daemons:
            kill_tree(daemon)


def finish(submit, *arguments):
    """spark-submit joins the job's two output streams, so the result is the line that is JSON."""
    output = run(*submit[0](*arguments), **submit[1]).stdout
    return json.loads(next(line for line in output.splitlines() if line.startswith("{")))


def training(lake, engine):
    settings = [f"--set={key}={value}" for key, value in (SMALL | {"checkpoint_steps": 10, "max_epochs": 12}).items()]
    return "train", "mvc-rlda", "--name", engine, "--workers", 2, "--engine", engine, "--lakehouse", lake, *settings


@pytest.fixture(scope="module")
def ingested(submit, hospital, tmp_path_factory):
    lake = tmp_path_factory.mktemp("standalone") / "lake"
    assert finish(submit, "ingest", "mimic3", hospital, "--lakehouse", lake)["tables"]["encounters"]["added"] == 500
    return lake


@pytest.mark.slow
def test_ingest_two_worker_training_and_coding(submit, ingested):
    assert finish(submit, *training(ingested, "horovod"))["metrics"]["dev_micro_f1"] > 0.6
    assert finish(submit, "code", "horovod", "--lakehouse", ingested)["coded"] == 500
    assert all(list(submit[1]["cwd"].glob(f"worker-{number}/app-*/*/medcode.zip")) for number in range(2))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["horovod", "torch"])
def test_a_killed_rank_then_resume(submit, ingested, engine):
    arguments = training(ingested, engine)
    unbroken = finish(submit, *arguments)
    process = subprocess.Popen(
        submit[0](*arguments), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, **submit[1]
    )
    wait_for_ranks(ingested / "scratch", 15, lambda: process.poll() is None)[1].kill()
    assert "Error: Training stopped: rank" in process.communicate(timeout=120)[0]
    assert process.returncode
    resumed = finish(submit, *arguments, "--resume")
    assert resumed["resumed"]
    assert resumed["metrics"]["dev_micro_f1"] == pytest.approx(unbroken["metrics"]["dev_micro_f1"], abs=0.02)


@pytest.mark.slow
def test_the_other_launchers(submit, ingested):
    assert finish(submit, "embed", "--lakehouse", ingested)["words"] > 100
    model = finish(submit, "train", "mvc-lda", "--name", "one", "--set=max_steps=2", "--lakehouse", ingested)
    assert finish(submit, "evaluate", "one", "--lakehouse", ingested)["encounters"] == model["dev_encounters"]
