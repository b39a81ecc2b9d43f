"""Which of a note's procedures are coded apart from the others, and which of them is the main one."""

from collections.abc import Collection

from medcode_spark.coders.builtin.procedures.context import Note
from medcode_spark.coders.builtin.procedures.patterns import Kind, Name
from medcode_spark.text.sections import Section

# Resection, Replacement, Fusion, Bypass, Detachment, Transplantation, Reposition and Delivery.
_DEFINITIVE_OPERATIONS = "TRG16YSE"
# A repair after childbirth is told in the account alone, and the pump of a heart operation is coded apart from it.
_NEVER_ONLY_A_STEP = {"0HQ9XZZ", "0KQM0ZZ", "0DQR0ZZ", "0DQP0ZZ", "0W8NXZZ", "5A1221Z"}
_TUBES_AND_LINES = {"0BH17EZ", "02HV33Z", "06HY33Z", "03HY32Z"}
_CHEST_TUBES = {"0W9930Z", "0W9B30Z"}
# On one body part, the first root operation covers the second. A bone is cut in order to move it, a stone is broken
# in order to remove it, and nothing is coded of a part that is then removed or replaced.
_COVERS = {"S": "8B", "C": "F", "B": "D", "T": "BQ5N9D", "R": "BQ5N9D"}


def is_restated(code: str, name: Name, note: Note, earlier: Collection[str]) -> bool:
    """Whether a firmer statement has already given this, or it is a step of an operation that has a title (B3.1b)."""
    if not earlier or code in _NEVER_ONLY_A_STEP or name.codes == "transfusion":
        return False
    tells_of_operation = not note.sections.isdisjoint({Section.PROCEDURES, Section.OPERATIVE_DETAIL})
    if tells_of_operation and Section.HOSPITAL_COURSE not in note.sections:
        return True
    if name.kind == Kind.GENERAL and code[6] != "X":
        return True
    # Insertions into one body system are often unrelated, such as a pacemaker's lead and a central line.
    length = 3 if code[0] in "01" and code[2] != "H" else 4
    return any(code[:length] == other[:length] for other in earlier)


def includes(whole: str, part: str) -> bool:
    """Whether one procedure's code covers the other's."""
    if whole == "4A023N8":  # both sides of the heart
        return part in ("4A023N6", "4A023N7")
    if part == "10E0XZZ":  # an unaided delivery
        return whole.startswith("10D0")
    if whole[0] not in "01" or part[0] != "0" or whole[2] == "J":
        return False
    if part[2] == "J":
        return _includes_inspection(whole, part)
    if part in _CHEST_TUBES:  # a drain that is left after an operation (B6.1b)
        return whole[1] == "B" and whole[2] in "BTN" and whole[4] in "04"
    is_same_part, has_biopsy = (whole[1], whole[3]) == (part[1], part[3]), "X" in (whole[6], part[6])
    return is_same_part and part[2] in _COVERS.get(whole[2], "") and not has_biopsy


def precedence(code: str) -> int:
    """0 for definitive treatment, 1 for other surgery and ventilation, and 2 for the rest (section F)."""
    is_surgery = code[0] in "01" and code not in _TUBES_AND_LINES
    if is_surgery and (code[2] in _DEFINITIVE_OPERATIONS or code.startswith("10D")):
        return 0
    return 1 if is_surgery or code.startswith("5A19") else 2


def _includes_inspection(whole: str, inspection: str) -> bool:
    """Looking is part of whatever is then done by the same approach (B3.11)."""
    if inspection[1] == "W":  # a body cavity
        return whole[4] in "04F"
    if inspection[1] == "D":  # the upper and lower tracts are apart, and `endoscopy` decides for each
        return False
    is_same_tract = inspection[1] == whole[1] or (inspection[1], whole[1]) == ("T", "V")
    return is_same_tract and inspection[4] == whole[4]
