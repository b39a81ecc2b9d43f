"""Conditions that the book codes together, and codes that may not stand alone."""

from medcode_spark.codes.code_tree import node_of
from medcode_spark.guidelines.claim import Candidate, Claim
from medcode_spark.guidelines.instructions import note_between
from medcode_spark.guidelines.tables import code_set, codes_in, rows_for
from medcode_spark.records import Evidence

# By whether there is heart disease, heart failure, and kidney disease short of stage 5 (1) or at it (2).
_HYPERTENSIVE = {
    (True, False, 0): "I11.9",
    (True, True, 0): "I11.0",
    (False, False, 1): "I12.9",
    (False, False, 2): "I12.0",
    (True, False, 1): "I13.10",
    (True, False, 2): "I13.11",
    (True, True, 1): "I13.0",
    (True, True, 2): "I13.2",
}


def hypertension(claim: Claim) -> None:
    """The book presumes that hypertension causes the patient's heart and kidney disease."""
    if not (pressure := claim.diagnoses(codes_in("I10-I13"))):
        return
    heart, kidney = (
        claim.diagnoses(codes_in("I11 I13 I50 I51.4-I51.7 I51.89 I51.9")),
        claim.diagnoses(codes_in("I12 I13 N18")),
    )
    failure = bool(claim.diagnoses(codes_in("I50 I11.0 I13.0 I13.2")))
    stage = 2 if claim.diagnoses(codes_in("N18.5 N18.6 I12.0 I13.11 I13.2")) else int(bool(kidney))
    if code := _HYPERTENSIVE.get((bool(heart), failure, stage)):
        sources = list(dict.fromkeys([*heart[:1], *kidney[:1], pressure[0]]))
        _combine(claim, code, sources, [one for one in pressure if one.code != code], "I.C.9.a")


def combination(claim: Claim) -> None:
    """The Index's `with` presumes a link between two conditions, even where the note states none."""
    for first in claim.diagnoses():
        for partners, pattern, parts, section in rows_for("combinations", first.code):
            code = pattern.format(category=first.code[:3], stem=first.code[:5], last=first.code[-1])
            # Of several rows for one partner, the first and most specific has taken it.
            others = [one for one in claim.diagnoses(codes_in(partners)) if one is not first and one.code != code]
            if others and code != first.code:
                gone = [one for one in (first, *others) if one.assigned and one.code in codes_in(parts)]
                _combine(claim, code, [first, others[0]], gone, section)
    if claim.has_mentions:
        _drop_parts_of_one_phrase(claim)


def additional_code(claim: Claim) -> None:
    """Follows the `code first` and `use additional code` notes for which the book has a default."""
    for candidate in claim.diagnoses():
        for wanted, default, section in rows_for("required_codes", candidate.code):
            if not claim.diagnoses(codes_in(wanted)):
                claim.add(default, [candidate], f"{candidate.code} needs this code beside it", section=section)


def never_alone(claim: Claim) -> None:
    """An organism, an external cause or a measure is coded only beside a condition that it explains."""
    for candidate in claim.diagnoses():
        for wanted, section in rows_for("never_alone", candidate.code):
            if candidate.assigned and not claim.diagnoses(codes_in(wanted)):
                claim.leave_out(candidate, "It is reported only beside a condition that it explains", section=section)


def _combine(claim: Claim, code: str, sources: list[Candidate], parts: list[Candidate], section: str) -> None:
    claim.add(code, sources, f"It combines {' and '.join(source.code for source in sources)}", section=section)
    for part in parts:
        claim.leave_out(part, f"It is part of {code}", section=section)


def _drop_parts_of_one_phrase(claim: Claim) -> None:
    """`Cystitis with hematuria` has one code. Its parts go, unless a note of the book asks for them too."""
    diagnoses = claim.diagnoses()
    for whole in diagnoses:
        phrases = [passage.evidence for passage in whole.passages if len(passage.evidence.spans) > 1]
        for part in diagnoses if phrases and not whole.reason else ():
            if (
                not (whole.assigned and part.assigned)
                or part is whole
                or part.reason
                or part.code in code_set("never a part")
            ):
                continue
            within = any(_is_within(passage.evidence, phrase) for passage in part.passages for phrase in phrases)
            if within and _is_named_in(part.code, whole.code):
                claim.leave_out(part, f"It is part of {whole.code}")


def _is_named_in(part: str, whole: str) -> bool:
    """The title of the whole takes in the part, and no note asks for both."""
    one, other = node_of(part), node_of(whole)
    asked_for = note_between(whole, part) or note_between(part, whole)
    return one is not None and other is not None and one.shares_a_word_with(other) and not asked_for


def _is_within(part: Evidence, whole: Evidence) -> bool:
    inside = all(any(start <= first and last <= end for start, end in whole.spans) for first, last in part.spans)
    return part.note_id == whole.note_id and len(part.spans) < len(whole.spans) and inside
