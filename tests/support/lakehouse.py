import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

import medcode_spark as medcode

MEDCODE = str(Path(sys.executable).with_name("medcode"))
REPOSITORY = Path(__file__).parents[2]


def rows(spark, lakehouse, query):
    return [tuple(row) for row in medcode.sql(spark, lakehouse, query).collect()]


def commits(lakehouse):
    """Of all but the ledger, which also records a night that changes nothing."""
    files = (str(file.relative_to(lakehouse)) for file in lakehouse.glob("*/_delta_log/*.json"))
    return sorted(file for file in files if not file.startswith("run_log"))


def current_results(spark, lakehouse):
    """What one clean run and any other way to the same state must agree on."""
    columns = "encounter_id, patient_id, status, input_hash, model_digest, to_json(suggestions), to_json(flags)"
    current = "results SEMI JOIN coded_encounters USING (encounter_id, run_id)"
    return rows(spark, lakehouse, f"SELECT {columns} FROM {current} ORDER BY 1")


def run(*command, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr[-4000:]
    return result


def kill_tree(process):
    """As a power cut would: no process gets to clean up."""
    for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
