"""Which codes are billable on a date, and which may not be billed together."""

import hashlib
import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from typing import Any, NamedTuple

from medcode_spark.codes import tabular, validity
from medcode_spark.codes.cache import cached
from medcode_spark.codes.conversions import candidates
from medcode_spark.codes.ranges import Range, place_of
from medcode_spark.codes.tabular import Exclusion
from medcode_spark.records import Code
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
# An undated note may use any code that was billable on this day or later: the last for which titles are built in.
_CURRENT = {release.system: release.start for release in _BUILT_IN} | {"ICD10PCS": _TABULAR.start}
InForce = tuple[Release, ...]


@dataclass(frozen=True)
class Calendar:
    """The Medicare Code Editor's dates for each code, and any releases that a user has loaded, which outrank them."""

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

    def billable(self, code: Code, day: date | None) -> bool | None:
        """Whether a claim for a discharge on that day may carry the code. None for a system that has no list.

        With no day, the code must be in the latest release, or newer. A day that no release covers is not judged, so
        any code that was ever billable passes, and a heading does not.
        """
        if not validity.is_icd(code.system):
            return None
        plain = code.code.replace(".", "")
        release = self._covering(code.system, day)
        if release and release.file:
            return plain in rules_of(release).billable
        if day and validity.covers(code.system, day):
            return validity.valid_on(code, day)
        last = validity.last_valid(code)
        if day is None:
            return last is not None and last >= _CURRENT[code.system]
        loaded = (one for one in self.releases if one.file and one.system == code.system)
        return last is not None or any(plain in rules_of(one).billable for one in loaded)

    def equivalent(self, code: Code, day: date | None) -> Code | None:
        """The code that stood for this one on that day: itself, the one it came from, or its default child.

        None if there was none, and for a heading that was never billable.
        """
        if self.billable(code, day) is not False:
            return code
        if not validity.last_valid(code):
            return None
        return next((other for other in candidates(code) if self.billable(other, day)), None)

    def excludes1(self, first: Code, second: Code, day: date | None) -> bool:
        """Whether an Excludes1 note of `first`, or of a category, block or chapter above it, names `second`."""
        if not first.system == second.system == "ICD10CM":
            return False
        place = place_of(*second)
        return any(
            excluded.holds(place) and place[4:].startswith(ending) and not holder.holds(place)
            for holder, excluded, ending in _notes_over(first, self.in_force(day))
        )

    def _covering(self, system: str, day: date | None) -> Release | None:
        started = [one for one in self.releases if one.system == system and one.start <= (day or date.max)]
        latest = max(started, key=lambda release: release.start, default=None)
        return latest if latest and (day is None or day < latest.end) else None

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
    assert release.file is not None
    stored = release.file.read_json()
    return Rules(frozenset(stored["billable"]), _exclusions_from(stored["exclusions"]))


def _exclusions_from(stored: Iterable[tuple[list[str], list[str], str]]) -> list[Exclusion]:
    return [Exclusion(Range(*holder), Range(*other), ending) for holder, other, ending in stored]


@cache
def _built_in_exclusions() -> list[Exclusion]:
    def build() -> list[Any]:
        return list(tabular.exclusions(tabular.built_in()))

    return _exclusions_from(cached("excludes1", tabular.sources(), build))


@cache
def _exclusion_index(release: Release) -> dict[str, list[Exclusion]]:
    """By the code that holds the note, with those of blocks and chapters under the empty text."""
    index = defaultdict(list)
    for note in rules_of(release).exclusions if release.file else _built_in_exclusions():
        index[note.holder.first if note.holder.first == note.holder.last else ""].append(note)
    return dict(index)


@lru_cache(1 << 16)
def _notes_over(code: Code, in_force: InForce) -> list[Exclusion]:
    # A plain list of codes has no notes, and the built-in ones then stand in.
    loaded = (one for one in in_force if one.file and one.system == "ICD10CM")
    index = next(filter(None, map(_exclusion_index, loaded)), None) or _exclusion_index(_TABULAR)
    place = place_of(*code)
    notes = (note for length in range(len(place) + 1) for note in index.get(place[:length], ()))
    return [note for note in notes if note.holder.holds(place)]


def store_release(
    folder: Location, system: str, start: date, billable: Iterable[str], notes: Sequence[Exclusion]
) -> None:
    content = json.dumps({"billable": sorted(billable), "exclusions": notes}).encode()
    prefix = f"{system}_{start}_"
    (file := folder / f"{prefix}{hashlib.sha256(content).hexdigest()[:12]}.json").write_bytes(content)
    for other in folder.children():
        if other.name.startswith(prefix) and other != file:
            other.remove()
