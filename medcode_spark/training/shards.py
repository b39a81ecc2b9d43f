"""Token shards: Parquet files with a binary column of token ids and one of label ids, both int32."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from medcode_spark.storage import Location


class Example(NamedTuple):
    tokens: np.ndarray
    labels: np.ndarray

    @classmethod
    def decode(cls, tokens: bytes, labels: bytes) -> "Example":
        return cls(np.frombuffer(tokens, np.int32), np.frombuffer(labels, np.int32))


@dataclass(frozen=True)
class Shard:
    """The files that one rank reads."""

    files: tuple[Location, ...]
    rows: int


def parquet_files(folder: Location) -> list[Location]:
    return [file for file in folder.children() if file.name.startswith("part-")]


def deal_shards(folder: Location, ranks: int) -> list[Shard]:
    """Gives each file to the rank with the fewest rows so far. With too few files, some get none."""
    shards = [Shard((), 0)] * ranks
    for file in parquet_files(folder):
        with file.open() as content:
            rows = pq.read_metadata(content).num_rows
        if rows:
            rank = min(range(ranks), key=lambda rank: shards[rank].rows)
            shards[rank] = Shard((*shards[rank].files, file), shards[rank].rows + rows)
    return shards


def read_row_groups(files: Sequence[Location], seed: int | None = None) -> Iterator[list[Example]]:
    """One row group at a time, in an order that `seed` fixes."""
    shuffle = random.Random(seed).sample if seed is not None else lambda items, _: items
    for file in shuffle(files, len(files)):
        with file.open() as content:
            parquet = pq.ParquetFile(content)
            for index in shuffle(range(parquet.num_row_groups), parquet.num_row_groups):
                group = parquet.read_row_group(index, use_threads=False)
                yield list(map(Example.decode, group["tokens"].to_pylist(), group["labels"].to_pylist()))
