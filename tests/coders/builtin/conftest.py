import pytest

from medcode_spark.coders.builtin.build import builtin_model
from medcode_spark.coders.model import Model


def _built_from(books):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEDCODE_REFERENCE", str(books))
        return Model.load(builtin_model())


@pytest.fixture(scope="session")
def from_titles(tmp_path_factory):
    return _built_from(tmp_path_factory.mktemp("no-books"))


@pytest.fixture(scope="session")
def from_books(shared):
    return _built_from(shared / "data/reference-2025")
