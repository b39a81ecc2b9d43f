"""Which codes are billable on a date, and which may not be billed together."""

import hashlib
import json
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import NamedTuple

from medcode_spark.codes import tabular
from medcode_spark.codes.ranges import Range
from medcode_spark.codes.tabular import Exclusion
from medcode_spark.codes.titles import cms_titles
from medcode_spark.storage import Location


class Rules(NamedTuple):
    billable: frozenset[str]
    """Undotted."""
    exclusions: Sequence[Exclusion] = ()


@dataclass(frozen=True)
class Release:
    system: str
    start: date
    file: Location | None = None
    """None for one that is built in."""

    @property
    def end(self) -> date:
        """The first day of the next fiscal year."""
        return date(self.start.year + (self.start.month >= 10), 10, 1)

    def __str__(self) -> str:
        return self.file.name if self.file else f"{self.system}_{self.start}"


_TABULAR = Release("ICD10CM", date(2026, 4, 1))
_BUILT_IN = (
    *(Release(system, date(2014, 10, 1)) for system in ("ICD9CM", "ICD9Proc")),
    *(Release(system, date(2023, 10, 1)) for system in ("ICD10CM", "ICD10PCS")),
    _TABULAR,
)
InForce = tuple[Release, ...]


@dataclass(frozen=True)
class Calendar:
    releases: InForce = _BUILT_IN

    @classmethod
    def of(cls, folder: Location | None, systems: Collection[str]) -> "Calendar":
        """The built-in releases and those in a lakehouse's folder, which replace any of the same date."""
        names = ((file, file.name.split("_")) for file in (folder.children() if folder else ()))
        loaded = [
            Release(name[0], date.fromisoformat(name[1]), file) for file, name in names if name[-1].endswith(".json")
        ]
        latest = {(one.system, one.start): one for one in (*_BUILT_IN, *loaded) if one.system in systems}
        return cls(tuple(latest[key] for key in sorted(latest)))

    def in_force(self, day: date | None) -> InForce:
        """The last with no date. For a day that no release covers, those on both sides of it."""
        found: list[Release] = []
        for system in dict.fromkeys(release.system for release in self.releases):
            own = [release for release in self.releases if release.system == system]
            after = bisect_right(own, day or date.max, key=lambda release: release.start)
            covered = after and day and day < own[after - 1].end
            found += own[max(after - 1, 0) : after + (not covered)]
        return tuple(found)

    def changes(self) -> list[date]:
        return sorted({day for release in self.releases for day in (release.start, release.end)})

    def key(self, day: date | None) -> str | None:
        """Names the releases in force. None if they are the latest built-in ones."""
        usual = Calendar.of(None, {release.system for release in self.releases}).in_force(None)
        return None if (found := self.in_force(day)) == usual else " ".join(map(str, found))


@cache
def rules_of(release: Release) -> Rules:
    if release.file:
        stored = release.file.read_json()
        notes = [Exclusion(Range(*holder), Range(*other), ending) for holder, other, ending in stored["exclusions"]]
        return Rules(frozenset(stored["billable"]), notes)
    if release != _TABULAR:
        return Rules(frozenset(cms_titles(release.system)))
    root = tabular.built_in()
    billable = (code.code.replace(".", "") for code, entry in tabular.entries(root) if entry.billable)
    return Rules(frozenset(billable), list(tabular.exclusions(root)))


def exclusions_of(in_force: InForce) -> Sequence[Exclusion]:
    """A plain list of codes has none, and the built-in ones then stand in."""
    return next(filter(None, (rules_of(one).exclusions for one in (*in_force, _TABULAR) if one.system == "ICD10CM")))


def store_release(
    folder: Location, system: str, start: date, billable: Iterable[str], notes: Sequence[Exclusion]
) -> None:
    content = json.dumps({"billable": sorted(billable), "exclusions": notes}).encode()
    prefix = f"{system}_{start}_"
    (file := folder / f"{prefix}{hashlib.sha256(content).hexdigest()[:12]}.json").write_bytes(content)
    for other in folder.children():
        if other.name.startswith(prefix) and other != file:
            other.remove()
