"""Files on a local disk or at a storage URI, and the scratch folders of running jobs."""

import json
import os
import re
import socket
import tempfile
import threading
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
HEARTBEAT_SECONDS = 600.0
_ABANDONED_AFTER_SECONDS = 14 * 24 * 3600
_CLOCK_SLACK_SECONDS = 3600
_HEARTBEAT_FILE, _ALONE = "job", "alone+"
_SCRATCH_NAME = re.compile(r"(?P<started>\d+)_(?P<pid>\d+)_(?P<alone>alone\+)?[^_]*_(?P<host>.*)")


@dataclass(frozen=True, order=True)
class Location:
    """An absolute path or a URI, in a form that Spark and fsspec both accept.

    fsspec does the reading and listing. This class adds atomic writes and owner-only permissions.
    """

    uri: str

    @classmethod
    def of(cls, place: "PathLike | Location") -> "Location":
        """From a path, which may be relative or start with `~`, or from a URI."""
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
        """Listings are not cached, because Spark and other jobs write to the same folders."""
        try:
            filesystem = fsspec.filesystem("file" if self.is_local else self.uri.partition("://")[0])
        except (ImportError, ValueError) as error:
            raise MedcodeError(f"Cannot reach {self.uri}: {error}") from None
        filesystem.invalidate_cache()
        return filesystem

    def exists(self) -> bool:
        return bool(self.fs.exists(self.uri))

    def is_folder(self) -> bool:
        return bool(self.fs.isdir(self.uri))

    def children(self) -> list["Location"]:
        """In order of name. Empty unless this is a folder."""
        entries = self.fs.ls(self.uri, detail=False) if self.is_folder() else []
        return sorted(self / Location(entry.rstrip("/")).name for entry in entries)

    def resolve(self, path: str) -> "Location":
        """A path that may be relative to this folder."""
        return Location.of(path if os.path.isabs(os.path.expanduser(path)) or ":/" in path else f"{self}/{path}")

    def make_folder(self, *, close_if_empty: bool = False) -> None:
        """Makes this folder and any missing parent, readable by their owner alone.

        Args:
            close_if_empty: Also restrict the folder to its owner if it exists already and is empty.
        """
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
        return self.fs.cat_file(self.uri)

    def write_bytes(self, content: bytes) -> None:
        """Writes atomically: a reader sees the old content or the new, never a part."""
        if not self.is_local:
            self.fs.pipe_file(self.uri, content)  # an object appears only once it is whole
            return
        with self.writing(private=False) as file:
            file.write(content)

    @contextmanager
    def writing(self, *, private: bool = True) -> Iterator[IO[bytes]]:
        """A stream that replaces this file atomically, if the block ends without an error.

        Args:
            private: Only the owner may read the file, whatever the folder and the umask allow.
        """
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
        """Removes the file or the whole folder, if it exists."""
        with suppress(FileNotFoundError):
            self.fs.rm(self.uri, recursive=True)


@contextmanager
def scratch(parent: Location, *, alone: bool = False) -> Iterator[Location]:
    """A folder for files that hold note text and must not outlive the job. It is also the job's lock against erasure.

    Args:
        parent: The folder that holds the scratch folders of all jobs.
        alone: This job does not start beside another, nor another beside it.
    """
    folder = claim_scratch(parent, alone=alone)
    try:
        with _heartbeat(folder / _HEARTBEAT_FILE):
            for other in parent.children():
                if other != folder and (job := _SCRATCH_NAME.fullmatch(other.name)) and (alone or job["alone"]):
                    raise MedcodeError(
                        f"An erasure cannot run beside another job. Wait for the job that has {other} or, if it was "
                        "killed on another host, remove that folder."
                    )
            yield folder
    finally:
        folder.remove()


def claim_scratch(parent: Location, *, alone: bool = False) -> Location:
    """Removes the folders that dead jobs left in `parent`, and makes one that is named for this process."""
    for folder in filter(_is_abandoned, parent.children()):
        folder.remove()
    unique = f"{_ALONE if alone else ''}{uuid.uuid4().hex[:8]}"
    folder = parent / f"{int(time.time())}_{os.getpid()}_{unique}_{socket.gethostname()}"
    folder.make_folder()
    return folder


@contextmanager
def _heartbeat(file: Location) -> Iterator[None]:
    """Keeps the current time in `file`. Other hosts cannot see this process, so they go by that."""
    stopped = threading.Event()

    def renew() -> None:
        while not stopped.wait(HEARTBEAT_SECONDS):
            with suppress(Exception):  # each store has its own errors, and an outage must not end the heartbeat
                file.write_json(time.time())

    file.write_json(time.time())
    thread = threading.Thread(target=renew, name="medcode-heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def _is_abandoned(folder: Location) -> bool:
    if not (job := _SCRATCH_NAME.fullmatch(folder.name)):
        return False
    if job["host"] == socket.gethostname():
        return not _is_running(int(job["pid"]), int(job["started"]))
    try:
        last_seen = float((folder / _HEARTBEAT_FILE).read_bytes())
    except (FileNotFoundError, ValueError):  # the job has only just started, or is an older release's
        last_seen = int(job["started"])
    except OSError:  # such as another user's folder, whose job may well be running
        return False
    return time.time() - last_seen > _ABANDONED_AFTER_SECONDS


def _is_running(pid: int, since: int) -> bool:
    """A process that started after the folder was made has only inherited the number."""
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < since + _CLOCK_SLACK_SECONDS
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def host_cache() -> Path:
    """A folder on this host's own disk that only this user can read, shared by Python workers."""
    folder = Path(tempfile.gettempdir()) / f"medcode-spark-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise MedcodeError(f"{folder} belongs to another user. Set TMPDIR to a folder of your own.")
    return folder
