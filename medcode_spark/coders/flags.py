"""Reasons to doubt a suggestion. A flag never changes a score, and never drops a code."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from medcode_spark.coders.families import family_of
from medcode_spark.codes.ranges import place_of
from medcode_spark.codes.releases import Calendar, InForce, exclusions_of, rules_of
from medcode_spark.codes.tabular import Exclusion
from medcode_spark.manifest import Manifest
from medcode_spark.records import Encounter, Evidence
from medcode_spark.text.assertions import FAMILY_HISTORY, Scope, scopes

_Passages = Sequence[tuple[Evidence, ...]]
_VAGUE_WORDS = {"with", "without", "other", "unspecified", "mention", "type", "acute", "chronic", "disease", "history"}
_STEM_LETTERS = 6


class Flagger:
    def __init__(self, manifest: Manifest, calendar: Calendar) -> None:
        self._labels, self._titles = manifest.labels, manifest.descriptions
        self._has_windows = family_of(manifest.kind).evidence_is_window
        self._in_force = cache(calendar.in_force)
        self._unbillable, self._excluded_by = cache(self._billing), cache(self._notes)
        self._title_words = cache(self._words)

    def flags(
        self,
        encounter: Encounter,
        labels: np.ndarray,
        assigned: np.ndarray,
        evidence: _Passages,
        all_evidence: Callable[[np.ndarray], _Passages],
    ) -> list[tuple[str, ...]]:
        """For each suggestion. `all_evidence` gives every passage of the suggestions at some positions."""
        in_force, flags = self._in_force(encounter.discharged_on), [tuple[str, ...]()] * len(labels)
        for at in np.flatnonzero(self._unbillable(in_force)[labels]).tolist():
            flags[at] += ("not_billable",)
        for at in self._conflicting(in_force, labels, np.flatnonzero(assigned)):
            flags[at] += ("excludes1",)
        texts = {note.note_id: note.text for note in encounter.notes}
        doubts = {note_id: found for note_id, text in texts.items() if (found := list(scopes(text)))}

        def kinds(label: int, passages: tuple[Evidence, ...]) -> set[str]:
            found: set[str] = set()
            for note_id, spans in passages:
                near = [one for one in doubts.get(note_id, ()) if one.start < spans[-1][1] and spans[0][0] < one.end]
                if not (near and (own := self._denial(label, texts[note_id], spans[0], near))):
                    return set()
                found |= own
            return found

        listed, nearby = labels.tolist(), _near_a_scope(evidence, doubts) if doubts else ()
        if doubted := [at for at in nearby if kinds(listed[at], evidence[at])]:
            for at, passages in zip(doubted, all_evidence(np.array(doubted)), strict=True):
                flags[at] += tuple(sorted(kinds(listed[at], passages)))
        return flags

    def _denial(self, label: int, text: str, span: tuple[int, int], near: Sequence[Scope]) -> set[str]:
        """A mention goes by its start. A window of text goes by the title's words in it, or else by its middle."""
        anchors = [span[0]]
        if self._has_windows:
            pattern = self._title_words(label)
            anchors = [word.start() for word in pattern.finditer(text, *span)] or [sum(span) // 2]
        of_relatives = "family history" in (self._titles[label] or "").lower()
        near = [one for one in near if not (of_relatives and one.kind == FAMILY_HISTORY)]
        kinds = [{one.kind for one in near if one.start <= anchor < one.end} for anchor in anchors]
        return set().union(*kinds) if all(kinds) else set()

    def _words(self, label: int) -> re.Pattern[str]:
        words = set(re.findall(r"[^\W\d]{4,}", (self._titles[label] or "").lower())) - _VAGUE_WORDS
        return re.compile(rf"\b(?:{'|'.join(word[:_STEM_LETTERS] for word in sorted(words)) or '(?!)'})", re.IGNORECASE)

    def _billing(self, in_force: InForce) -> np.ndarray:
        """True for each label that no release in force lists. A system that has no release has none."""
        lists = defaultdict(list)
        for release in in_force:
            lists[release.system].append(rules_of(release).billable)
        plain = ((lists.get(system), code.replace(".", "")) for system, code in self._labels)
        return np.array([own is not None and not any(code in listed for listed in own) for own, code in plain], bool)

    def _conflicting(self, in_force: InForce, labels: np.ndarray, assigned: np.ndarray) -> Iterator[int]:
        codes = {at: code for at in assigned.tolist() if (code := self._labels[labels[at]]).system == "ICD10CM"}
        places, found = {at: place_of(*code) for at, code in codes.items()}, set[int]()
        for at in places if len(places) > 1 else ():
            for holder, excluded, ending in self._excluded_by(in_force, places[at]):
                for other, place in places.items():
                    if excluded.holds(place) and place[4:].startswith(ending) and not holder.holds(place):
                        found |= {at, other}
        return iter(found)

    @staticmethod
    def _notes(in_force: InForce, place: str) -> list[Exclusion]:
        return [note for note in exclusions_of(in_force) if note.holder.holds(place)]


def _near_a_scope(evidence: _Passages, doubts: Mapping[str, Sequence[Scope]]) -> Iterator[int]:
    """A cheap first test, on the best passage alone, which few suggestions pass."""
    for at, passages in enumerate(evidence):
        if passages:
            note_id, spans = passages[0]
            for start, end, _ in doubts.get(note_id, ()):
                if start < spans[-1][1] and spans[0][0] < end:
                    yield at
                    break
