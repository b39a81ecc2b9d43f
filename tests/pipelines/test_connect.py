import json
import os
import sys

import pytest

from tests.support.lakehouse import REPOSITORY, run
from tests.support.mimic import write_awkward
from tests.support.models import save_random_mvc


@pytest.mark.spark
@pytest.mark.slow
def test_ingest_coding_cohorts_and_review_under_spark_connect_with_catalog_names(tmp_path):
    arguments = [tmp_path / "files", write_awkward(tmp_path / "export"), save_random_mvc(tmp_path)]
    environment = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    output = run(sys.executable, REPOSITORY / "tests/support/connect_job.py", *arguments, cwd=tmp_path, env=environment)
    session, coded, statuses, evidence, members, decisions = json.loads(output.stdout.splitlines()[-1])
    assert session == "pyspark.sql.connect.session"
    assert coded == [2, 1]
    assert statuses == {"100": "coded", "200": "coded", "300": "no_text"}
    assert evidence == [["6", [[3, 8]]]]
    assert (members, decisions) == ([["7"]], [["486", "reject"]])
