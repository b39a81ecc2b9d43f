"""How each code system spells its codes, and which systems are billed together."""

import re

from medcode_spark.errors import InputError
from medcode_spark.records import Code

DIAGNOSIS_SYSTEMS = ("ICD9CM", "ICD10CM")
PROCEDURE_SYSTEMS = ("ICD9Proc", "ICD10PCS")
DEFAULT_SYSTEMS = ("ICD10CM", "ICD10PCS")
_REVISIONS = (("ICD9CM", "ICD9Proc"), DEFAULT_SYSTEMS)

# Each pattern captures the characters before and after the dot.
_SPELLINGS = {
    "ICD9CM": re.compile(r"(\d{3}|V\d\d|E\d{3})\.?(\d{0,2})", re.ASCII),
    "ICD9Proc": re.compile(r"(\d\d)\.?(\d{0,2})", re.ASCII),
    "ICD10CM": re.compile(r"([A-Z][0-9A-Z]{2})\.?([0-9A-Z]{0,4})"),
    "ICD10PCS": re.compile(r"([0-9A-Z]{3,7})()"),
}


def system_named(name: str) -> str:
    """`icd-10-cm` is `ICD10CM`. Any other plain name stands for a system of the user's own."""
    if not re.fullmatch(r"\w[\w .-]{0,39}", name):
        raise InputError(f"{name!r} cannot name a code system. Use letters, digits, `_`, `-` and `.`.")
    return {system.lower(): system for system in _SPELLINGS}.get(re.sub(r"[\W_]", "", name).lower(), name)


def icd_system(name: str) -> str:
    if (system := system_named(name)) not in _SPELLINGS:
        raise InputError(f"{name} is not one of {', '.join(_SPELLINGS)}.")
    return system


def parse_code(system: str, written: str) -> Code | None:
    """The code in upper case and dotted, or None if the system has no code of that form."""
    text = written.strip().upper()
    if system not in _SPELLINGS:
        return Code(system, text) if text else None
    match = _SPELLINGS[system].fullmatch(text)
    return Code(system, f"{match[1]}.{match[2]}".rstrip(".")) if match else None


def category_of(code: Code) -> Code:
    """The code's ancestor at the level of a disease or an operation. A system of unknown form has no such level."""
    if code.system == "ICD10PCS":
        return Code(code.system, code.code[:4])
    return Code(code.system, code.code.partition(".")[0]) if code.system in _SPELLINGS else code


def revision_of(system: str) -> tuple[str, ...]:
    """The systems billed together with this one.

    A stay with diagnoses and no procedures is a true negative for procedures of the same revision,
    and says nothing about another revision.
    """
    return next((revision for revision in _REVISIONS if system in revision), (system,))
