"""Tells whether an export is older than one that was already loaded."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.settings import Settings
from medcode_spark.sources.refresh.records import BILL_KINDS, NOTE_KINDS
from medcode_spark.sources.staging import Export
from medcode_spark.storage import Location

# Files that were written or copied together can get their times in any order.
_SAME_TIME = timedelta(minutes=10)
_PARTS = {"notes": NOTE_KINDS, "billed_codes": BILL_KINDS, "encounters": ["encounter"], "patients": ["patient"]}


class ExportStamp(Settings):
    """What is remembered of an export. It holds no id and no text."""

    fingerprint: str
    tables: frozenset[str]
    complete: frozenset[str] = frozenset()
    modified_at: datetime | None = None
    ends_at: datetime | None = None

    @classmethod
    def of(cls, export: Export) -> "ExportStamp":
        source = export.source
        return cls(
            fingerprint=export.fingerprint,
            tables=source.complete | {table for table, kinds in _PARTS.items() if export.has(*kinds)},
            complete=source.complete,
            modified_at=source.modified_at,
            ends_at=export.ends_at,
        )


@dataclass(frozen=True, kw_only=True)
class Signs:
    """Counts of an export's records that hint at its age."""

    reverting: int = 0
    """Those that go back to a version that was replaced or removed, or to an earlier `updated_at`."""
    new: int = 0
    """Those in a version that was never seen."""
    replacing: int = 0
    """Those that would change or remove a stored record."""


@dataclass(frozen=True)
class ExportHistory:
    """The exports of one source that were loaded as its newest, oldest first."""

    file: Location
    stamps: tuple[ExportStamp, ...]

    @classmethod
    def read(cls, place: Lakehouse, source: str) -> "ExportHistory":
        file = place.loaded_exports / f"{source}.json"
        return cls(file, tuple(ExportStamp(**stamp) for stamp in (file.read_json() if file.exists() else ())))

    def add(self, stamp: ExportStamp) -> None:
        if self.stamps and self.stamps[-1].fingerprint == stamp.fingerprint:  # a fresh copy is no newer
            stamp = stamp.model_copy(update={"modified_at": self.stamps[-1].modified_at})
        stamps = [*(other for other in self.stamps if other.fingerprint != stamp.fingerprint), stamp]
        self.file.write_json([one.model_dump(mode="json") for one in stamps])

    def complete_tables(self) -> frozenset[str]:
        """Those of which the newest export that had them held every row."""
        newest = {table: stamp for stamp in self.stamps for table in stamp.tables}
        return frozenset(table for table, stamp in newest.items() if table in stamp.complete)

    def why_older(self, stamp: ExportStamp, signs: Signs) -> str | None:
        """The evidence that this export is older than the newest, or None."""
        # A source may send its notes and its codes apart, and neither is older than the other.
        earlier = [other for other in self.stamps if other.tables & stamp.tables]
        if not earlier or earlier[-1].fingerprint == stamp.fingerprint:  # a repeat, as after a kill
            return None
        newest = earlier[-1]
        if any(other.fingerprint == stamp.fingerprint for other in earlier):
            return "it has the same rows as an earlier export"
        if _before(stamp.modified_at, newest.modified_at, _SAME_TIME) and not _before(newest.ends_at, stamp.ends_at):
            return "its files were saved before those of the newest export"
        if signs.reverting and not signs.new:
            return "it has nothing new, and goes back to versions that were replaced or removed"
        # A complete export also ends earlier when its latest note is deleted, which changes that one record.
        if _before(stamp.ends_at, newest.ends_at) and (signs.reverting or (stamp.complete and signs.replacing > 1)):
            return "its latest date is before that of the newest export"
        return None


def _before(time: datetime | None, other: datetime | None, margin: timedelta = timedelta(0)) -> bool:
    return time is not None and other is not None and time < other - margin
