"""Reads shards with Petastorm, and holds all that Petastorm needs in order to run on today's libraries.

Petastorm 0.12 calls pyarrow's legacy dataset classes, which are gone. The stand-ins here cover what
`make_batch_reader` does with a list of plain Parquet files, and are visible to Petastorm alone.
"""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import IO, Any
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from medcode_spark.storage import Location
from medcode_spark.training.shards import Example


def read_row_groups(files: Sequence[Location], seed: int | None = None) -> Iterator[list[Example]]:
    """As `shards.read_row_groups`. Reading in the caller's thread is what lets a seed fix the order."""
    if not files:
        return
    urls = [f"file:///{quote(file.uri, safe='')}" for file in files]
    with warnings.catch_warnings(action="ignore"):
        reader = _petastorm().make_batch_reader(
            urls, reader_pool_type="dummy", shuffle_row_groups=seed is not None, seed=seed, filesystem=_QuotedFiles()
        )
    with reader:
        for group in reader:
            yield list(map(Example.decode, group.tokens, group.labels))


class _QuotedFiles:
    """Petastorm parses paths as URLs, which breaks some. Quoted whole, any place reaches its own storage."""

    def open(self, path: str) -> IO[bytes]:
        return Location(unquote(path.removeprefix("/"))).open()


@dataclass
class _Piece:
    path: str
    open_file_func: Callable[[str], IO[bytes]]
    row_group: int | None = None
    partition_keys: Sequence[Any] = ()

    def get_metadata(self) -> pq.FileMetaData:
        with self.open_file_func(self.path) as file:
            return pq.read_metadata(file)

    def read(self, columns: set[str], partitions: None) -> pa.Table:
        with self.open_file_func(self.path) as file:
            return pq.ParquetFile(file).read_row_group(self.row_group, sorted(columns), use_threads=False)


class _Dataset:
    partitions = metadata = common_metadata = None

    def __init__(self, paths: str | list[str], filesystem: Any, **_: Any) -> None:
        self.paths, self.fs = paths, filesystem
        self.pieces = [_Piece(path, filesystem.open) for path in ([paths] if isinstance(paths, str) else paths)]


def _module(name: str, base: ModuleType | None = None, **additions: Any) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(vars(base) if base else {}, **additions)
    return module


@cache
def _petastorm() -> Any:
    removed = [_module("pyarrow.filesystem", LocalFileSystem=object), _module("pyarrow.hdfs", HadoopFileSystem=object)]
    sys.modules.update({module.__name__: module for module in removed})
    try:
        from petastorm import arrow_reader_worker, reader, unischema
        from petastorm.etl import dataset_metadata
    finally:
        for module in removed:
            del sys.modules[module.__name__]
    parquet = _module("parquet", pq, ParquetDataset=_Dataset, ParquetDatasetPiece=_Piece)
    numpy = _module("numpy", np, unicode_=np.str_, string_=np.bytes_)
    for user in (reader, arrow_reader_worker, dataset_metadata):
        user.pq = parquet
    for user in (unischema, arrow_reader_worker):
        user.np = numpy
    return reader
