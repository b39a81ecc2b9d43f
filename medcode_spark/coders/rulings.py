"""Puts one encounter's scored codes before the guidelines, with what the note asserts of each one's evidence."""

import re
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from medcode_spark.coders.families import family_of
from medcode_spark.codes.releases import Calendar
from medcode_spark.guidelines.claim import Candidate, Claim, Passage
from medcode_spark.guidelines.facts import Facts, facts_of
from medcode_spark.guidelines.rules import apply_guidelines
from medcode_spark.manifest import Manifest
from medcode_spark.records import Encounter, Evidence
from medcode_spark.text.assertions import Assertion

Passages = Sequence[tuple[Evidence, ...]]

_VAGUE_WORDS = {"with", "without", "other", "unspecified", "mention", "type", "acute", "chronic", "disease", "history"}
_STEM_LETTERS = 6
_AFFIRMED = Assertion(0)


class ClaimBuilder:
    def __init__(self, manifest: Manifest, calendar: Calendar) -> None:
        self._manifest, self._calendar = manifest, calendar
        self._has_windows = family_of(manifest.kind).evidence_is_window
        self._title_words = cache(self._words)

    def decide(
        self,
        encounter: Encounter,
        labels: np.ndarray,
        scores: np.ndarray,
        evidence: Passages,
        all_evidence: Callable[[np.ndarray], Passages],
    ) -> Claim:
        """The claim's first candidates are these labels, in order, and those that a rule added follow.

        `all_evidence` gives every passage of the labels at some positions. It is asked only where the best passage
        is not plainly affirmed, since one affirmed mention is enough.
        """
        facts, numbers = facts_of(encounter), labels.tolist()
        passages = [self._read(facts, label, own) for label, own in zip(numbers, evidence, strict=True)]
        best = list(passages)
        if doubted := [
            at for at, own in enumerate(passages) if own and own[0].assertion and all(one.assertion for one in own)
        ]:
            for at, own in zip(doubted, all_evidence(np.array(doubted)), strict=True):
                passages[at] = self._read(facts, numbers[at], own)
        assigned = (scores >= np.float32(self._manifest.threshold)).tolist()
        candidates = [
            Candidate(*self._manifest.labels[label], *rest)
            for label, *rest in zip(numbers, scores.tolist(), assigned, passages, strict=True)
        ]
        claim = Claim(candidates, facts, self._calendar, has_mentions=not self._has_windows)
        apply_guidelines(claim, self._manifest.rules_off)
        # The evidence stays as the coder gave it, unless an assigned code would then show none that supports it.
        for candidate, seen in zip(candidates, best, strict=False):
            if not candidate.assigned or (
                candidate.passages and candidate.passages[0] in seen and not candidate.reason
            ):
                candidate.passages = seen
        return claim

    def _read(self, facts: Facts, label: int, evidence: tuple[Evidence, ...]) -> list[Passage]:
        return [Passage(one, self._assertion(facts, label, one)) for one in evidence]

    def _assertion(self, facts: Facts, label: int, evidence: Evidence) -> Assertion:
        """A doubt about any part of a mention counts. A window goes by the title's words in it, or by its middle."""
        document = facts.documents[evidence.note_id]
        if document.is_plainly_affirmed(evidence.spans[0][0], evidence.spans[-1][1]):
            return _AFFIRMED
        if not self._has_windows:
            found = document.assertion(*evidence.spans[0])
            for span in evidence.spans[1:]:
                found |= document.assertion(*span) & Assertion.UNCERTAIN
            return found
        start, end = evidence.spans[0]
        anchors = [word.span() for word in self._title_words(label).finditer(document.text, start, end)]
        each = [document.assertion(*anchor) for anchor in anchors or [((start + end) // 2, (start + end) // 2 + 1)]]
        return each[0] if all(each) else _AFFIRMED

    def _words(self, label: int) -> re.Pattern[str]:
        words = set(re.findall(r"[^\W\d]{4,}", (self._manifest.descriptions[label] or "").lower())) - _VAGUE_WORDS
        return re.compile(rf"\b(?:{'|'.join(word[:_STEM_LETTERS] for word in sorted(words)) or '(?!)'})", re.IGNORECASE)
