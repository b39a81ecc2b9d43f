"""The diagnosis and procedure linkers as one coder."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from medcode_spark.coders.builtin.diagnoses import DiagnosisLinker
from medcode_spark.coders.builtin.occurrences import Spans
from medcode_spark.coders.builtin.procedures import ProcedureLinker, ProcedureMention
from medcode_spark.coders.builtin.salience import FINAL, REPORTED, THRESHOLD
from medcode_spark.coders.builtin.terms import Dictionary
from medcode_spark.coders.findings import Findings, SparseScored, best_mentions
from medcode_spark.guidelines.facts import facts_of
from medcode_spark.manifest import Manifest
from medcode_spark.records import Code, Encounter, Evidence
from medcode_spark.text.abbreviations import Abbreviations
from medcode_spark.text.assertions import Assertion

DICTIONARY, PROCEDURES, ABBREVIATIONS = "dictionary.json", "procedures.json", "abbreviations.json"
_DOUBTS = Assertion.NEGATED | Assertion.UNCERTAIN


class BuiltinCoder:
    def __init__(self, labels: Sequence[Code], files: Mapping[str, bytes]) -> None:
        self.labels, self._numbers = labels, dict(zip(labels, range(len(labels)), strict=True))
        self._abbreviations = Abbreviations(json.loads(files[ABBREVIATIONS]))
        self._diagnoses = DiagnosisLinker(Dictionary(json.loads(files[DICTIONARY])), self._abbreviations)
        self._procedures = ProcedureLinker(json.loads(files[PROCEDURES]))

    def score(self, encounters: Sequence[Encounter]) -> SparseScored:
        return SparseScored.of(list(map(self._findings, encounters)), len(self.labels))

    def mentions(self, encounter: Encounter) -> Iterator[tuple[Code, float, Evidence]]:
        facts = facts_of(encounter)
        for note_id, diagnoses in self._diagnoses.link(facts).items():
            procedures = self._procedures.link(facts.documents[note_id], self._abbreviations)
            if facts.is_newborn:  # the delivery is on the mother's record
                procedures = [one for one in procedures if not one.code.startswith("1")]
            for code, score, spans in diagnoses:
                if not any(_is_the_procedure(one, code, score, spans) for one in procedures):
                    yield Code("ICD10CM", code), score, Evidence(note_id, spans)
            # The linker lists the main procedure first, and the score carries that order to the ranking.
            for place, one in enumerate(procedures):
                score = max(one.score - place / 1000, THRESHOLD if one.score >= THRESHOLD else 0)
                yield Code("ICD10PCS", one.code), score, Evidence(note_id, ((one.start, one.end),))

    def _findings(self, encounter: Encounter) -> Findings:
        documents, by_label = facts_of(encounter).documents, defaultdict(list)
        for code, score, place in dict.fromkeys(self.mentions(encounter)):
            if code in self._numbers:
                assertion = documents[place.note_id].assertion(*place.spans[0])
                by_label[self._numbers[code]].append(_Seen(score, place, assertion))
        return best_mentions((label, one.score, one.place) for label, own in by_label.items() for one in _telling(own))


def _is_the_procedure(procedure: ProcedureMention, code: str, score: float, spans: Spans) -> bool:
    """A lumbar puncture is no wound, and this stay's hysterectomy is not yet a status."""
    if code.startswith(("Z89", "Z90", "Z95", "Z96", "Z98")):
        return procedure.score >= THRESHOLD and spans[0][0] < procedure.end and procedure.start < spans[-1][1]
    return (
        code[0] not in "OZ" and score <= REPORTED and procedure.start <= spans[0][0] and spans[-1][1] <= procedure.end
    )


class _Seen(NamedTuple):
    score: float
    place: Evidence
    assertion: Assertion


def _telling(mentions: list[_Seen]) -> list[_Seen]:
    """The mentions that settle a code. A final `pneumonia, ruled out` outranks the story that led to it."""
    counted = [one for one in mentions if one.score >= THRESHOLD] or mentions
    if (final := [one for one in counted if one.score >= FINAL]) and all(one.assertion & _DOUBTS for one in final):
        return final
    return [one for one in counted if not one.assertion] or counted


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> BuiltinCoder:
    return BuiltinCoder(manifest.labels, files)
