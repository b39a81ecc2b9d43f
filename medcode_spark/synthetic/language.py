"""How the synthetic hospital's staff write: filler words, and the ways to mention or deny a code."""

import re
from dataclasses import dataclass

import numpy as np

from medcode_spark.codes.titles import cms_titles
from medcode_spark.records import Code

_EVERYDAY_WORDS = """the patient was and to of with on in for is at had has a she he continued stable given noted
today plan will remains after overnight seen by team daily dose started well tolerated reviewed morning rate
normal exam follow up home family discussed monitor fluids oral intake output alert oriented comfortable resting
bed chair walking diet advanced labs sent pending results improved unchanged medication tablet twice evening
nurse visit clinic week days prior admission transfer floor unit care skin warm dry soft clear regular
rhythm sounds breathing room air saturation temperature weight sleep appetite teaching done questions answered
agrees consult requested order placed held resumed increased decreased mild moderate baseline status course
assessment response therapy support continue review check repeat level count sample taken shows within range"""
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_SYNONYMS = {
    "hypertension": "high blood pressure",
    "renal": "kidney",
    "kidney": "renal",
    "cardiac": "heart",
    "heart": "cardiac",
    "pulmonary": "lung",
    "hemorrhage": "bleeding",
    "failure": "insufficiency",
    "acute": "new",
    "chronic": "longstanding",
    "neoplasm": "tumor",
    "fracture": "break",
    "disease": "illness",
    "disorder": "condition",
    "insertion": "placement",
    "excision": "removal",
    "anemia": "low hemoglobin",
    "esophageal": "gastric",
    "transfusion": "units",
}
_CLASSIFIER_JARGON = re.compile(
    r"\[.*?\]|\(.*?\)|\b(other and unspecified|(of )?unspecified( site| type)?"
    r"|not (elsewhere classified|otherwise specified)"
    r"|without mention of.*|other|nos|nec)\b",
    re.IGNORECASE,
)
_DIAGNOSIS_FRAMES = ("Assessment: {}.", "Treated for {}.", "Findings consistent with {}.", "Known {}.", "# {}")
_PROCEDURE_FRAMES = ("Underwent {}.", "{} was performed.", "Status post {}.")
_DIAGNOSIS_DENIALS = ("No evidence of {}.", "Negative for {}.", "Ruled out {}.", "Mother had {}.")
_PROCEDURE_DENIALS = ("Declined {}.", "No need for {}.")


@dataclass(frozen=True)
class Phrasing:
    mentions: tuple[str, ...]
    denials: tuple[str, ...]


def filler_words(count: int) -> np.ndarray:
    """Everyday words first, then made-up ones that stand for a hospital's long tail."""
    words = _EVERYDAY_WORDS.split()[:count]
    base = len(_SYLLABLES)
    for number in range(base, base + count - len(words)):
        syllables = []
        while number:
            number, digit = divmod(number, base)
            syllables.append(_SYLLABLES[digit])
        words.append("".join(syllables) + "x")
    return np.array(words, object)


def phrasing(code: Code) -> Phrasing:
    """The title, a paraphrase, a shortening and two abbreviations, in several sentences each."""
    undotted = code.code.replace(".", "")
    title = cms_titles(code.system)[undotted]
    words = re.findall(r"[\w'-]+", _CLASSIFIER_JARGON.sub(" ", title).lower())[:8] or title.lower().split()
    forms = [
        " ".join(words),
        " ".join(words),
        " ".join(_SYNONYMS.get(word, word) for word in words),
        " ".join(word for word in words if word in sorted(words, key=len)[-2:]),
        cms_titles(code.system, short=True).get(undotted, title),
        "".join(word[0] for word in words[:5]).upper() if len(words) > 2 else " ".join(words),
    ]
    diagnosis = code.system == "ICD9CM"
    frames = _DIAGNOSIS_FRAMES if diagnosis else _PROCEDURE_FRAMES
    denials = _DIAGNOSIS_DENIALS if diagnosis else _PROCEDURE_DENIALS
    return Phrasing(*(tuple(frame.format(form) for frame in group for form in forms) for group in (frames, denials)))
