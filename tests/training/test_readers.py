import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from medcode_spark.storage import Location
from medcode_spark.training import shards
from medcode_spark.training.cluster import petastorm_reader
from medcode_spark.training.settings import Word2VecSettings
from medcode_spark.training.word2vec import train_word2vec
from tests.support.models import write_shard


def contents(groups):
    return [[(example.tokens.tolist(), example.labels.tolist()) for example in group] for group in groups]


@pytest.mark.parametrize("reader", [shards, petastorm_reader])
@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_each_row_group_is_read_once_in_an_order_that_the_seed_fixes(tmp_path, reader, scheme):
    files, expected = [], []
    for index in range(2):
        local = tmp_path / "a folder #1" / f"part-{index}.parquet"
        write_shard(local, 30, seed=index)
        expected += contents(shards.read_row_groups([Location.of(local)]))
        files.append(Location.of(f"{scheme}{local}"))
        files[-1].write_bytes(local.read_bytes())
    first, again, other = (contents(reader.read_row_groups(files, seed)) for seed in (0, 0, 2))
    assert first == again != other
    assert sorted(first) == sorted(other) == sorted(expected)
    assert contents(reader.read_row_groups(files)) == expected
    assert list(reader.read_row_groups([], 1)) == []


def test_files_are_dealt_by_rows_and_spare_ranks_get_none(tmp_path):
    for index, rows in enumerate([10, 0, 3, 4]):
        write_shard(tmp_path / f"part-{index}.parquet", rows, seed=0)
    assert [shard.rows for shard in shards.deal_shards(Location.of(tmp_path), 2)] == [10, 7]
    assert [shard.rows for shard in shards.deal_shards(Location.of(tmp_path), 4)] == [10, 3, 4, 0]


def test_word2vec_learns_from_the_end_of_a_long_encounter(tmp_path):
    random = np.random.default_rng(0)
    topics = [random.integers(start, start + 100, 60_000) for start in (2, 102, 202)]
    table = pa.table({"tokens": [np.concatenate(topics).astype(np.int32).tobytes()], "labels": [b""]})
    pq.write_table(table, tmp_path / "part-0")
    vectors = train_word2vec([Location.of(tmp_path / "part-0")], 302, Word2VecSettings(dimensions=16))
    assert vectors[250] @ vectors[260] > 0.5 > vectors[250] @ vectors[150]
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [0] + [1] * 301, atol=1e-5)
