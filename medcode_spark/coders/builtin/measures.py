"""Codes that follow from a number in the note: weeks of gestation, birth weight and the body mass index."""

import re
from collections.abc import Iterator

from medcode_spark.coders.builtin.salience import REPORTED
from medcode_spark.guidelines.facts import GESTATION, Facts

_BMI = re.compile(r"\b(?:BMI|body mass index)\b[ :=(]*(?:of |is |was )?(\d\d(?:\.\d+)?)", re.IGNORECASE)
_BMI_BANDS = ((70, "45"), (60, "44"), (50, "43"), (45, "42"), (40, "41"))
_BIRTH_WEIGHT = re.compile(r"\b(?:birth ?weight|BW)\b[ :=]*(?:of |was )?(\d?,?\d{3}) ?(?:g|gm|grams)\b", re.IGNORECASE)
_BIRTH_WEIGHT_BANDS = (
    (500, "01"),
    (750, "02"),
    (1000, "03"),
    (1250, "14"),
    (1500, "15"),
    (1750, "16"),
    (2000, "17"),
    (2500, "18"),
)
_YOUNGEST_ADULT = 20


def measured_codes(text: str, facts: Facts) -> Iterator[tuple[str, float, tuple[tuple[int, int], ...]]]:
    """Each with its score and its span."""
    if facts.is_pregnant and facts.weeks and (match := GESTATION.search(text)):
        weeks = "01" if facts.weeks < 8 else "49" if facts.weeks > 42 else f"{facts.weeks:02}"
        yield f"Z3A.{weeks}", REPORTED, (match.span(),)
    if facts.is_newborn and facts.weeks and facts.weeks < 37 and (match := GESTATION.search(text)):
        weeks = f"3{facts.weeks - 27}" if facts.weeks > 27 else f"2{max(facts.weeks - 21, 1)}"
        yield f"P07.{weeks}", REPORTED, (match.span(),)
    if facts.is_newborn and (match := _BIRTH_WEIGHT.search(text)):
        grams = int(match[1].replace(",", ""))
        if band := next((band for below, band in _BIRTH_WEIGHT_BANDS if grams < below), None):
            yield f"P07.{band}", REPORTED, (match.span(),)
    if (match := _BMI.search(text)) and not facts.is_pregnant and (facts.age or _YOUNGEST_ADULT) >= _YOUNGEST_ADULT:
        index = int(float(match[1]))
        band = next((band for least, band in _BMI_BANDS if index >= least), str(index) if index >= 20 else "1")
        yield f"Z68.{band}", REPORTED, (match.span(),)
