import pytest

from medcode_spark.codes.cache import cached


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("MEDCODE_CACHE", str(tmp_path / "cache"))
    (path := tmp_path / "book.txt").write_text("first")
    return path


def test_data_is_built_once_until_its_source_changes(source):
    built = []

    def build():
        built.append(source.read_text())
        return {"words": (built[-1], "é")}

    assert [cached("book", [source], build) for _ in range(2)] == [{"words": ["first", "é"]}] * 2
    source.write_text("the second")
    assert cached("book", [source], build) == {"words": ["the second", "é"]}
    assert built == ["first", "the second"]


def test_a_damaged_file_is_built_again(source):
    cached("book", [source], lambda: [1])
    (file,) = (source.parent / "cache").iterdir()
    file.write_bytes(b"[\xff")
    assert cached("book", [source], lambda: [2]) == [2]
    assert cached("book", [source], lambda: [3]) == [2]


def test_a_folder_that_cannot_be_written_only_costs_time(source, monkeypatch):
    monkeypatch.setenv("MEDCODE_CACHE", str(source / "below-a-file"))
    assert cached("book", [source], lambda: [1]) == [1]


def test_old_editions_do_not_pile_up(source):
    for size in range(20):
        source.write_text("x" * size)
        cached("book", [source], list)
    assert len(list((source.parent / "cache").iterdir())) == 8
