"""Puts the final set in order. The first diagnosis is the principal or first-listed one (guidelines II and IV.G)."""

from medcode_spark.codes.systems import PROCEDURE_SYSTEMS
from medcode_spark.guidelines.claim import Candidate, Claim
from medcode_spark.guidelines.instructions import goes_before
from medcode_spark.guidelines.tables import ICD10CM, code_set

# Codes of an earlier group come before those of a later one. Any other diagnosis is in the group `None`.
_GROUPS = ("always first", "obstetric", None, "never first", "external causes")


def sequence(claim: Claim) -> None:
    """Ranks the diagnoses from 1, and the procedures from 1."""
    notes = {note_id: number for number, note_id in enumerate(claim.facts.documents)}

    def priority(candidate: Candidate) -> tuple[int, float, int, int]:
        note_id, spans = candidate.passages[0].evidence if candidate.passages else ("", ((0, 0),))
        return _group(candidate), -candidate.score, notes.get(note_id, 0), spans[0][0]

    assigned = sorted(claim.assigned(), key=priority)
    for are_procedures in (False, True):
        waiting = [one for one in assigned if (one.system in PROCEDURE_SYSTEMS) == are_procedures]
        for rank in range(1, len(waiting) + 1):
            waiting.remove(chosen := _first_of(waiting))
            chosen.rank = rank


def _group(candidate: Candidate) -> int:
    own = (
        name for name in reversed(_GROUPS) if name and candidate.system == ICD10CM and candidate.code in code_set(name)
    )
    return _GROUPS.index(next(own, None))


def _first_of(waiting: list[Candidate]) -> Candidate:
    """The likeliest code, or the one that a note of the book puts before it, such as its underlying condition."""
    chain = [waiting[0]]
    while chain[-1].system == ICD10CM:
        earlier = (one for one in waiting if one.system == ICD10CM and one not in chain and _precedes(one, chain[-1]))
        if (found := next(earlier, None)) is None:
            break
        chain.append(found)
    return chain[-1]


def _precedes(first: Candidate, second: Candidate) -> bool:
    # Sepsis comes before the infection that it arose from (guideline I.C.1.d.4).
    if first.code in code_set("sepsis") and second.code in code_set("local infections"):
        return True
    return _group(first) <= _group(second) and goes_before(first.code, second.code)
