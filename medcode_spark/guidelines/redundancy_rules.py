"""One code for one condition: vaguer codes, symptoms and codes that exclude each other go."""

from functools import lru_cache
from itertools import combinations

from medcode_spark.codes.code_tree import node_of
from medcode_spark.guidelines.claim import Candidate, Claim
from medcode_spark.guidelines.tables import ICD10CM, code_set, codes_in, rows_for


def less_specific(claim: Claim) -> None:
    diagnoses = claim.diagnoses()
    for vague in diagnoses:
        better = next((one for one in diagnoses if one.assigned and says_more(one.code, vague.code)), None)
        if better:
            claim.leave_out(vague, f"{better.code} codes the same condition more exactly")


@lru_cache(maxsize=1 << 16)
def says_more(code: str, vague: str) -> bool:
    """Whether a code is a more exact form of the condition that another leaves unspecified."""
    if code == vague:
        return False
    if any(code in codes_in(exact) for (exact,) in rows_for("less_specific", vague)):
        return True
    # A poisoning is taken as accidental only where no intent is given (guideline I.C.19.e).
    if vague in codes_in("T36-T65") and vague[6:7] == "1" and code[:6] == vague[:6] and code[6:7] in ("2", "3"):
        return True
    if (node := node_of(vague)) is None or (other := node_of(code)) is None or node is other:
        return False
    general = node.general_form
    if general is node or vague in code_set("never less specific") or not code.startswith(general.code):
        return False
    # Of two unspecified codes, the one that stops higher in the tree says less.
    return len(other.general_form.code) > len(general.code)


def integral_symptom(claim: Claim) -> None:
    diagnoses = claim.diagnoses()
    for symptom in diagnoses:
        for (causes,) in rows_for("integral_symptoms", symptom.code):
            if cause := next((one for one in diagnoses if one is not symptom and one.code in codes_in(causes)), None):
                claim.leave_out(symptom, f"It is a usual sign or symptom of {cause.code}")
                break


def excludes1(claim: Claim) -> None:
    for one, other in combinations(claim.diagnoses(), 2):
        holders = [pair for pair in ((one, other), (other, one)) if _excludes(claim, pair[0], pair[1].code)]
        if holders and one.assigned and other.assigned:
            loser, winner = _loser_first(claim, holders)
            claim.leave_out(loser, f"An Excludes1 note forbids it beside {winner.code}")


def _excludes(claim: Claim, holder: Candidate, code: str) -> bool:
    return claim.calendar.excludes1(holder.label, holder.label._replace(code=code), claim.facts.day)


def _loser_first(claim: Claim, holders: list[tuple[Candidate, Candidate]]) -> tuple[Candidate, Candidate]:
    """A note sends the coder to the code that it cites, unless that is a symptom or a mere `NOS` code."""
    holder, cited = holders[0]
    if _is_weak(holder) != _is_weak(cited):
        return (holder, cited) if _is_weak(holder) else (cited, holder)
    if _is_unspecified(cited) and not _is_unspecified(holder) and not _excludes(claim, holder, cited.code[:3]):
        return cited, holder
    if len(holders) == 1:
        return holder, cited
    return min(holders, key=lambda pair: (not _is_unspecified(pair[0]), pair[0].score))


def _is_weak(candidate: Candidate) -> bool:
    return candidate.code[0] in "RZ"


def _is_unspecified(candidate: Candidate) -> bool:
    return candidate.system == ICD10CM and (node := node_of(candidate.code)) is not None and node.is_unspecified
