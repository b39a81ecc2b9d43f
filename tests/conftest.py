import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

for _name in ("LAKEHOUSE", "DEBUG", "REFERENCE", "BOOKS_URL"):
    os.environ.pop(f"MEDCODE_{_name}", None)
for _name in ("MLFLOW_TRACKING_URI", "SPARK_REMOTE"):
    os.environ.pop(_name, None)


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("MEDCODE_TEST_DATA") or Path(__file__).parents[2] / "shared")
    if not (folder / "data").is_dir():
        pytest.skip("the real corpora are not here: set MEDCODE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def spark():
    from medcode_spark.lakehouse.session import get_session

    # Two slots on any machine, so that two-rank training fits and three ranks do not.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEDCODE_SPARK_CONF", "spark.master=local[2] spark.sql.shuffle.partitions=2")
        return get_session()


@pytest.fixture(scope="session")
def hospital(tmp_path_factory):
    from medcode_spark.synthetic.hospital import write_hospital

    folder = tmp_path_factory.mktemp("hospital")
    write_hospital(folder, admissions=500, codes=12, words=60, vocabulary=200)
    return folder


@pytest.fixture(scope="session")
def trained(spark, hospital, tmp_path_factory):
    """A lakehouse with the synthetic hospital and the model `small`. Tests that change it use `lakehouse`."""
    import medcode_spark as medcode
    from tests.support.models import SMALL

    folder = tmp_path_factory.mktemp("trained") / "lake"
    medcode.ingest_mimic3(spark, folder, hospital)
    return folder, medcode.train(spark, folder, name="small", settings=SMALL)


@pytest.fixture
def lakehouse(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "lake")


@pytest.fixture(scope="session")
def clean(spark, trained, tmp_path_factory):
    """`trained` after one night of coding: the lakehouse, the run and its results. Tests that change it use `coded`."""
    import medcode_spark as medcode
    from tests.support.lakehouse import current_results

    lake = shutil.copytree(trained[0], tmp_path_factory.mktemp("clean") / "lake")
    return lake, medcode.code(spark, lake, "small"), current_results(spark, lake)


@pytest.fixture
def coded(clean, tmp_path):
    return shutil.copytree(clean[0], tmp_path / "coded")


def pytest_collection_modifyitems(items):
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.spark)
    items.sort(key=lambda item: item.get_closest_marker("spark") is not None)


@pytest.fixture(scope="session")
def ward(spark, tmp_path_factory):
    """A lakehouse with results written by hand, and no trained model. Tests that change it take a copy."""
    from tests.support.ward import write_ward

    return write_ward(spark, tmp_path_factory.mktemp("ward"))
