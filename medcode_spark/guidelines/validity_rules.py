"""A claim holds only codes that are complete, in force on its date, and possible for its patient."""

from medcode_spark.codes.code_tree import node_of
from medcode_spark.codes.validity import age_range, is_icd, sex_of
from medcode_spark.guidelines.claim import Candidate, Claim
from medcode_spark.guidelines.tables import ICD10CM


def not_billable(claim: Claim) -> None:
    for candidate in [one for one in claim.candidates if is_icd(one.system)]:
        if claim.calendar.billable(candidate.label, claim.facts.day) is not False:
            continue
        if candidate.assigned and (code := _billable_form(claim, candidate)):
            claim.add(code, [candidate], f"It is the billable code for {candidate.code} on this date")
        claim.leave_out(candidate, "It is not a billable code on this date")


def age(claim: Claim) -> None:
    for candidate in claim.assigned():
        ages = age_range(candidate.label)
        if ages and claim.facts.age is not None and not ages[0] <= int(claim.facts.age) <= ages[1]:
            claim.leave_out(candidate, "It does not fit the patient's age")


def sex(claim: Claim) -> None:
    for candidate in claim.assigned():
        if (only := sex_of(candidate.label)) and claim.facts.sex not in (None, only):
            claim.leave_out(candidate, "It does not fit the patient's sex")


def _billable_form(claim: Claim, candidate: Candidate) -> str | None:
    """The code that stood for this one on the day, or the unspecified code below a heading."""
    if equivalent := claim.calendar.equivalent(candidate.label, claim.facts.day):
        return equivalent.code
    node = node_of(candidate.code) if candidate.system == ICD10CM else None
    if node is None or any(other.code.startswith(node.code) for other in claim.diagnoses() if other is not candidate):
        return None
    while node and node.children:
        node = next((child for child in reversed(node.children) if child.is_unspecified), None)
    return (
        node.code
        if node and claim.calendar.billable(candidate.label._replace(code=node.code), claim.facts.day)
        else None
    )
