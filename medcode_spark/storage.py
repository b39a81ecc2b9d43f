"""Files on a local disk or at a storage URI, behind one path type."""

import json
import os
import re
import socket
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import fsspec
import psutil

from medcode_spark.errors import MedcodeError

PathLike = str | os.PathLike[str]
_ABANDONED_AFTER_SECONDS = 14 * 24 * 3600
_ALONE = "alone+"
_CLOCK_SLACK_SECONDS = 3600


@dataclass(frozen=True, order=True)
class Location:
    """An absolute path or a URI. Spark and fsspec both accept `uri`."""

    uri: str

    @classmethod
    def of(cls, place: "PathLike | Location") -> "Location":
        text = re.sub(r"^file:(//)?(?=/)", "", str(place))
        if re.match(r"[a-z][a-z0-9]+:/(?!/)", text):  # else it would become a folder named `dbfs:` on this disk
            raise MedcodeError(f"{text} is neither a path nor a URI. Write SCHEME://..., or a plain path.")
        return cls(text.rstrip("/") if "://" in text else os.path.abspath(os.path.expanduser(text)))

    def __str__(self) -> str:
        return self.uri

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.uri}/{name}")

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.uri.rpartition("/")[0])

    @property
    def glob_escaped(self) -> str:
        """For Spark's file readers, which take every path as a pattern."""
        return re.sub(r"([\[\]{}*?\\])", r"\\\1", self.uri)

    @property
    def is_local(self) -> bool:
        return "://" not in self.uri

    @property
    def fs(self) -> fsspec.AbstractFileSystem:
        try:
            return fsspec.filesystem("file" if self.is_local else self.uri.partition("://")[0])
        except (ImportError, ValueError) as error:
            raise MedcodeError(f"Cannot reach {self.uri}: {error}") from None

    def exists(self) -> bool:
        self.fs.invalidate_cache()
        return bool(self.fs.exists(self.uri))

    def is_folder(self) -> bool:
        return bool(self.fs.isdir(self.uri))

    def children(self) -> list["Location"]:
        if not (self.exists() and self.is_folder()):
            return []
        names = (entry.rstrip("/").rpartition("/")[2] for entry in self.fs.ls(self.uri, detail=False))
        return sorted(self / name for name in names)

    def resolve(self, path: str) -> "Location":
        """A path that may be relative to this folder."""
        return Location.of(path if os.path.isabs(os.path.expanduser(path)) or ":/" in path else f"{self}/{path}")

    def make_folder(self, *, close_if_empty: bool = False) -> None:
        """For its owner alone, as is any parent that it has to make."""
        if not self.is_local:
            return
        if not os.path.isdir(self.uri or "/"):
            self.parent.make_folder()
            os.makedirs(self.uri, mode=0o700, exist_ok=True)
        elif close_if_empty and not os.listdir(self.uri):
            with suppress(OSError):  # a mounted volume has its own rules of access
                os.chmod(self.uri, 0o700)

    def open(self, mode: str = "rb", **options: Any) -> IO[Any]:
        return self.fs.open(self.uri, mode, **options)

    def read_bytes(self) -> bytes:
        self.fs.invalidate_cache()
        return self.fs.cat_file(self.uri)

    def write_bytes(self, content: bytes) -> None:
        """A reader sees the old content or the new, never a part."""
        if not self.is_local:
            self.fs.pipe_file(self.uri, content)  # an object appears only once it is whole
            return
        with self.writing(private=False) as file:
            file.write(content)

    @contextmanager
    def writing(self, *, private: bool = True) -> Iterator[IO[bytes]]:
        """As `write_bytes`, for a stream. A private file is its owner's alone, wherever it is put."""
        self.parent.make_folder()
        partial = self.parent / f".{self.name}.{os.getpid()}.partial"
        try:
            if self.is_local:
                mode = 0o600 if private else 0o666
                with open(partial.uri, "wb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(partial.uri, self.uri)
            else:
                with partial.open("wb") as remote:
                    yield remote
                self.fs.mv(partial.uri, self.uri)
        finally:
            with suppress(FileNotFoundError):
                self.fs.rm_file(partial.uri)

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_json(self, value: Any) -> None:
        self.write_bytes(json.dumps(value, ensure_ascii=False).encode())

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm(self.uri, recursive=True)


def claim_scratch(parent: Location, mark: str = "") -> Location:
    """A new folder named for this process, after clearing out those that killed processes left."""
    host = socket.gethostname()
    for folder in parent.children():
        started, pid, _, owner = [*folder.name.split("_", 3), "", "", ""][:4]
        if not (started.isdigit() and pid.isdigit()):
            continue
        dead = owner == host and not _is_running(int(pid), int(started))
        if dead or time.time() - int(started) > _ABANDONED_AFTER_SECONDS:
            folder.remove()
    folder = parent / f"{int(time.time())}_{os.getpid()}_{mark}{uuid.uuid4().hex[:8]}_{host}"
    folder.make_folder()
    return folder


def _is_running(pid: int, since: int) -> bool:
    """A process that started later has only inherited the number."""
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < since + _CLOCK_SLACK_SECONDS
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


@contextmanager
def scratch(parent: Location, *, alone: bool = False) -> Iterator[Location]:
    """A folder for files that hold note text and must not outlive the job. It also tells other jobs of this one.

    A job that must run `alone` does not start beside another, nor another beside it.
    """
    folder = claim_scratch(parent, _ALONE * alone)
    try:
        (folder / "job").write_bytes(b"")  # an object store has no empty folders
        for other in parent.children():
            if other != folder and other.name[:1].isdigit() and (alone or f"_{_ALONE}" in other.name):
                raise MedcodeError(
                    f"An erasure cannot run beside another job. Wait for the job that has {other} or, if it was "
                    "killed on another host, remove that folder."
                )
        yield folder
    finally:
        folder.remove()


def host_cache() -> Path:
    """A folder on this host's own disk that only this user can read, shared by Python workers."""
    folder = Path(tempfile.gettempdir()) / f"medcode-spark-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise MedcodeError(f"{folder} belongs to another user. Set TMPDIR to a folder of your own.")
    return folder
