"""Only what the patient has now is coded as a condition. The past and the family take Z codes."""

from collections.abc import Iterator

from medcode_spark.codes.systems import DIAGNOSIS_SYSTEMS
from medcode_spark.guidelines.claim import Candidate, Claim
from medcode_spark.guidelines.tables import ICD10CM, code_set, rows_for
from medcode_spark.text.assertions import Assertion

_ICD9_FAMILY_HISTORY = ("V16", "V17", "V18", "V19")


def negated(claim: Claim) -> None:
    for candidate in _resting_on(claim, Assertion.NEGATED):
        claim.leave_out(candidate, "The note denies it")


def hypothetical(claim: Claim) -> None:
    for candidate in _resting_on(claim, Assertion.HYPOTHETICAL):
        if not _is_in(candidate, "preventive"):
            claim.leave_out(candidate, "The note gives it only as a risk, a plan or something to watch for")


def other_person(claim: Claim) -> None:
    for candidate in _resting_on(claim, Assertion.OTHER_PERSON):
        claim.leave_out(candidate, "It is someone else's condition")


def family_history(claim: Claim) -> None:
    for candidate in _resting_on(claim, Assertion.FAMILY):
        if _is_in(candidate, "family history") or candidate.code.startswith(_ICD9_FAMILY_HISTORY):
            continue
        if candidate.assigned and candidate.system == ICD10CM:
            for (code,) in rows_for("family_history", candidate.code)[:1]:
                claim.add(code, [candidate], f"A relative had {candidate.code}")
        claim.leave_out(candidate, "It is a relative's condition")


def uncertain(claim: Claim) -> None:
    """A stay is coded as if a diagnosis that is still uncertain at discharge were established. A visit is not."""
    for candidate in _resting_on(claim, Assertion.UNCERTAIN):
        if _is_in(candidate, "confirmed only"):
            claim.leave_out(candidate, "It is coded only when confirmed", section="I.C.1, I.C.10.c")
        elif candidate.system not in DIAGNOSIS_SYSTEMS or claim.facts.encounter_class != "inpatient":
            claim.leave_out(candidate, "It is uncertain, and only a stay is coded as if it were established")


def historical(claim: Claim) -> None:
    """`History of hypertension` is a present condition, so the table lists only those that come to an end."""

    def is_past(candidate: Candidate) -> bool:
        return candidate.system == ICD10CM and bool(rows_for("personal_history", candidate.code))

    for candidate in filter(is_past, claim.doubted):
        if not _rests_on(candidate, Assertion.HISTORICAL):
            continue
        ((code,), *_) = rows_for("personal_history", candidate.code)
        if code.startswith("Z85") and _spread_is_past(claim):
            continue  # a cancer that has spread is not over
        if candidate.assigned and code != "none":
            claim.add(code, [candidate], f"The patient had {candidate.code} in the past")
        claim.leave_out(candidate, "It is in the past")


def _spread_is_past(claim: Claim) -> bool:
    """Whether the metastases are told of in the same history as the primary."""
    spread = claim.diagnoses(code_set("metastases"))
    return any(Assertion.HISTORICAL in passage.assertion for one in spread for passage in one.passages)


def _resting_on(claim: Claim, assertion: Assertion) -> Iterator[Candidate]:
    return (one for one in claim.doubted if _rests_on(one, assertion))


def _rests_on(candidate: Candidate, assertion: Assertion) -> bool:
    """Whether all its evidence is of this kind. If only some is, later rules no longer count that part."""
    if candidate.is_left_out:
        return False
    others = [passage for passage in candidate.passages if assertion not in passage.assertion]
    candidate.passages = others or candidate.passages
    return not others


def _is_in(candidate: Candidate, name: str) -> bool:
    return candidate.system == ICD10CM and candidate.code in code_set(name)
