"""The age and sex that a note states for its patient."""

import re
from functools import cache
from typing import Literal, NamedTuple

from medcode_spark.text import patterns

Sex = Literal["F", "M"]
_OLDEST = 120
_YEARS_IN = {"y": 1.0, "a": 1.0, "m": 1 / 12, "w": 7 / 365.25, "s": 7 / 365.25, "d": 1 / 365.25, "h": 1 / 8766}
_NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_AGE = re.compile(
    rf"(?<![\w./-])(?P<number>\d{{1,3}}(?:\.\d)?|{'|'.join(_NUMBER_WORDS)})(?:[- ]1/2)?[-\s]{{0,2}}"
    r"(?:(?P<unit>year|yr|y|month|mo|week|wk|day|hour)s?\.?[-\s]{0,2}(?:old|of age)\b"
    r"|(?:y/o|y\.o\.?|yo)(?=[fm]?\b)|(?P<unidad>años|meses|semanas|días) de (?:edad|vida)"
    r"|(?-i:(?=[FM]\b(?: with| w/| p/w| who| presents| presenting| h/o| hx| s/p| here| c/o|,? PMH))))"
    r"|\b(?:age|edad) ?: ?(?P<stated>\d{1,3})\b(?: ?(?P<stated_unit>month|week|day))?"
    r"|\b(?P<person>varón|hombre|mujer|niño|niña|paciente|lactante) de "
    r"(?P<edad>\d{1,3}) (?P<de>años|meses|semanas|días)",
    re.IGNORECASE,
)
_STATED_SEX = re.compile(r"\b(?:sex|gender|sexo) ?: ?(\w+)", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+|[.;]")
_WORDS_AFTER_AGE = 6


class Demographics(NamedTuple):
    age: float | None
    sex: Sex | None


def find_demographics(text: str) -> Demographics:
    """From the first statement of an age that is not someone else's, and from a field such as "Sex: F"."""
    stated = _STATED_SEX.search(text)
    sex = _sexes().get(stated[1].lower()) if stated else None
    for match in _AGE.finditer(text):
        before = _WORD.findall(text[max(match.start() - 40, 0) : match.start()].lower())
        after = _WORD.findall(text[match.end() : match.end() + 80].lower())[:_WORDS_AFTER_AGE]
        age = _years(match)
        if age <= _OLDEST and not _is_not_patients_age(before, after):
            return Demographics(age, sex or _sex_among([(match["person"] or "").lower(), *after]))
    return Demographics(None, sex)


def _years(match: re.Match[str]) -> float:
    number = (match["number"] or match["stated"] or match["edad"]).lower()
    unit = match["unit"] or match["unidad"] or match["stated_unit"] or match["de"] or "year"
    count = _NUMBER_WORDS.index(number) + 1 if number in _NUMBER_WORDS else float(number)
    return count * _YEARS_IN[unit[0].lower()]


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
