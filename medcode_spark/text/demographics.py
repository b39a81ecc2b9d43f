"""The age and sex that a note states for its patient."""

import re
from functools import cache
from typing import Literal, NamedTuple

from medcode_spark.text import patterns

Sex = Literal["F", "M"]
_OLDEST = 120
_YEARS_IN = {"y": 1.0, "a": 1.0, "m": 1 / 12, "w": 7 / 365.25, "s": 7 / 365.25, "d": 1 / 365.25, "h": 1 / 8766}
_UNITS = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split(), 1)} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_IN_WORDS = f"(?:(?:{_TENS.replace(' ', '|')})[- ])?(?:{'|'.join(_NUMBERS)})"
_AGE = re.compile(
    rf"(?<![\w./-])(?:(?P<number>\d{{1,3}}(?:\.\d)?|{_IN_WORDS})(?:[- ]1/2)?[-\s]{{0,2}}"
    r"(?:(?P<unit>year|yr|y|month|mo|week|wk|day|hour)s?\.?[-\s]{0,2}(?:old|of age)\b"
    r"|(?:y/o|y\.o\.?|yo)(?=[fm]?\b)|(?P<unidad>años|meses|semanas|días) de (?:edad|vida)"
    r"|(?P<bare>(?-i:(?=[FM]\b))))"
    r"|(?:age|edad) ?: ?(?P<stated>\d{1,3})\b(?: ?(?P<stated_unit>month|week|day))?"
    r"|(?P<person>varón|hombre|mujer|niño|niña|paciente|lactante) de "
    r"(?P<edad>\d{1,3}) (?P<de>años|meses|semanas|días))",
    re.IGNORECASE,
)
_STATED_SEX = re.compile(r"(?:sexo?|gender) ?: ?(\w+)")
_WORD = re.compile(r"[^\W\d_]+|[.;]")
_INTRODUCTION = re.compile(
    r"(?:\n|[.*#]\s|\b(?:is an?|this|pt|patient|hpi|id|cc|s|a:|a/p|assessment|impression|summary|course|illness|"
    r"indications?|mdm|plan)[:*]*\s)\s*$"
)
_NOT_A_PERSON = re.compile(r"[FM] ?(?:foley|cath|sheath|drain|tube|chest tube|pigtail|fever|temp|oral|rectal)", re.I)
_WORDS_AFTER_AGE = 6


class Demographics(NamedTuple):
    age: float | None
    sex: Sex | None


def find_demographics(text: str) -> Demographics:
    """From the first statement of an age that is not someone else's, and from a field such as "Sex: F"."""
    stated = _STATED_SEX.search(text.lower())
    sex = _sexes().get(stated[1]) if stated else None
    for match in _AGE.finditer(text):
        before = _WORD.findall(text[max(match.start() - 40, 0) : match.start()].lower())
        after = _WORD.findall(text[match.end() : match.end() + 80].lower())[:_WORDS_AFTER_AGE]
        if match["bare"] is not None and not _is_bare_age(text, match):
            continue
        age = _years(match)
        if age <= _OLDEST and not _is_not_patients_age(before, after):
            return Demographics(age, sex or _sex_among([(match["person"] or "").lower(), *after]))
    return Demographics(None, sex)


def _years(match: re.Match[str]) -> float:
    number = (match["number"] or match["stated"] or match["edad"]).lower()
    unit = match["unit"] or match["unidad"] or match["stated_unit"] or match["de"] or "year"
    count = float(number) if number[0].isdigit() else sum(_NUMBERS[word] for word in re.split("[- ]", number))
    return count * _YEARS_IN[unit[0].lower()]


def _is_bare_age(text: str, match: re.Match[str]) -> bool:
    """ "72F" is an age where it introduces the patient. Elsewhere it is a temperature or the size of a catheter."""
    before = text[max(match.start() - 40, 0) : match.start()].lower()
    introduces = _INTRODUCTION.search(before) or not before.strip()
    return bool(introduces) and match["number"].isdigit() and not _NOT_A_PERSON.match(text, match.end())


def _is_not_patients_age(before: list[str], after: list[str]) -> bool:
    """As in "her 3-year-old son", "born to a 28-year-old", "when she was 12 years old" and "a 2-day-old wound"."""
    people = patterns.phrases("cues", "relative") | patterns.phrases("cues", "other person")
    before = before[len(before) - before[::-1].index(".") :] if "." in before else before
    return (
        not people.isdisjoint([*before[-3:], *(after[:1] if after[1:2] != ["of"] else ())])
        or not patterns.phrases("people", "before another age").isdisjoint([*before[-1:], " ".join(before[-2:])])
        or not patterns.phrases("people", "after another age").isdisjoint(after[:1])
    )


def _sex_among(words: list[str]) -> Sex | None:
    for word in words:
        if word in _sexes():
            return _sexes()[word]
        if word in (".", ";", "with", "who", "whose"):
            break
    return None


@cache
def _sexes() -> dict[str, Sex]:
    sexes: tuple[Sex, ...] = ("F", "M")
    return {word: sex for sex in sexes for word in patterns.phrases("people", sex)}
