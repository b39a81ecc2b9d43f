"""In pregnancy, chapter 15 comes first: it has a code for each condition that complicates one."""

from medcode_spark.guidelines.claim import Claim
from medcode_spark.guidelines.tables import code_set, rows_for


def pregnancy(claim: Claim) -> None:
    found = [(one, rows[0]) for one in claim.diagnoses() if (rows := rows_for("pregnancy", one.code))]
    if not found or not claim.facts.is_pregnant or claim.diagnoses(code_set("pregnancy that has ended")):
        return
    for candidate, (antepartum, in_childbirth, fate) in found:
        code = in_childbirth if claim.facts.has_delivered else f"{antepartum}{trimester(claim.facts.weeks) or ''}"
        if code == antepartum:
            code += "0" if antepartum in code_set("trimester unknown is 0") else "9"
        claim.add(code, [candidate], f"{candidate.code} complicates the pregnancy")
        if fate == "replaced":
            claim.leave_out(candidate, f"In pregnancy it is coded as {code}")


def trimester(weeks: int | None) -> int | None:
    return None if weeks is None else 1 if weeks < 14 else 2 if weeks < 28 else 3
