"""Draws admissions: their patients, codes and notes."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from medcode_spark.codes.systems import parse_code
from medcode_spark.codes.titles import cms_titles
from medcode_spark.errors import MedcodeError
from medcode_spark.records import Code
from medcode_spark.synthetic.language import filler_words, phrasing

# Codes that intensive care bills often, so that the head of the distribution reads like a hospital's.
_COMMON = {
    "ICD9CM": "4019 4280 42731 41401 5849 25000 2724 51881 5990 53081 2720 2859 2449 486 2851 2762 496 99592 "
    "V5861 0389 5070 3051 311 40390 412 2875 41071 2761 4240 5119 V1582 V4581 78552 49390 5859 2767 32723 4275",
    "ICD9Proc": "3893 9604 966 9671 9904 3961 9672 3615 8856 3891 3995 3722 9915 4513",
}
_PROCEDURE_EVERY = 4
_OTHER_CATEGORIES = ("Nursing", "Nursing/other", "Radiology", "Physician ", "ECG", "Respiratory ")
_UNMENTIONED_SHARE = 0.2
_READMISSION_SHARE = 0.25
_WORDS_A_SENTENCE = 12
_FILLER_POOL = 1 << 20


@dataclass(frozen=True, repr=False)
class Admission:
    patient: int
    admitted: datetime
    discharged: datetime
    codes: list[Code]
    notes: list[tuple[str, datetime, str]]
    """Category, time and text. The discharge summary is last."""


class Hospital:
    def __init__(self, *, codes: int, words: int, vocabulary: int, seed: int) -> None:
        self._random, self._words = np.random.default_rng(seed), words
        self.codes = _choose_codes(codes)
        self._phrasings = [phrasing(code) for code in self.codes]
        self._code_odds = _long_tail(codes, offset=3)
        self._codes_a_stay = min(15.0, max(1.0, codes**0.5 * 0.7))
        self._filler, self._filler_odds = filler_words(vocabulary), _long_tail(vocabulary, offset=1)
        self._pool: list[str] = []

    def admissions(self, count: int) -> Iterator[Admission]:
        random, patient, admitted = self._random, -1, datetime(2100, 1, 1)
        for _ in range(count):
            if patient < 0 or random.random() >= _READMISSION_SHARE:
                patient, admitted = (patient + 1, datetime(2100, 1, 1) + timedelta(days=int(random.integers(3650))))
            admitted += timedelta(days=int(random.integers(30, 400)), minutes=int(random.integers(1440)))
            yield self._admission(patient, admitted)

    def _admission(self, patient: int, admitted: datetime) -> Admission:
        random = self._random
        size = random.lognormal(-0.08, 0.4)  # a mean of one; longer stays have more codes, as in real data
        stay = timedelta(minutes=int(1440 * (1 + 5 * size)))
        billed = self._draw_codes(1 + random.poisson(self._codes_a_stay * size))
        count = 2 + random.poisson(1.5 if self._words < 600 else self._words / 300 - 2)
        sentences: list[list[str]] = [[] for _ in range(count)]
        for index in billed:
            if random.random() >= _UNMENTIONED_SHARE:
                mentions = self._phrasings[index].mentions
                home = -1 if random.random() < 0.7 else random.integers(count)
                sentences[home].append(mentions[random.integers(len(mentions))])
        for index in self._draw_codes(random.poisson(self._codes_a_stay / 4)):
            if index not in billed:
                denials = self._phrasings[index].denials
                sentences[random.integers(count)].append(denials[random.integers(len(denials))])
        spare = self._words * size - sum(sentence.count(" ") + 1 for note in sentences for sentence in note)
        shares = random.dirichlet([4] * (count - 1) + [8])
        notes = []
        for number, (own, share) in enumerate(zip(sentences, shares, strict=True), 1):
            category = "Discharge summary" if number == count else _OTHER_CATEGORIES[random.integers(6)]
            written = admitted + timedelta(minutes=stay // timedelta(minutes=1) * number // count)
            notes.append((category, written, self._write(own, max(1, round(spare * share)))))
        return Admission(patient, admitted, admitted + stay, [self.codes[index] for index in billed], notes)

    def _draw_codes(self, count: int) -> list[int]:
        return list(dict.fromkeys(np.searchsorted(self._code_odds, self._random.random(count)).tolist()))

    def _write(self, sentences: list[str], filler: int) -> str:
        if len(self._pool) < filler:
            draws = self._random.random(max(_FILLER_POOL, filler))
            self._pool = self._filler[np.searchsorted(self._filler_odds, draws)].tolist()
        words = self._pool[-filler:]
        del self._pool[-filler:]
        lines = [
            " ".join(words[at : at + _WORDS_A_SENTENCE]).capitalize() + "."
            for at in range(0, filler, _WORDS_A_SENTENCE)
        ]
        for sentence in sentences:
            lines.insert(self._random.integers(len(lines) + 1), sentence)
        return "\n".join(lines)


def _long_tail(count: int, offset: int) -> np.ndarray:
    """Cumulative odds that fall with rank, by Zipf's law."""
    totals = np.cumsum(1 / (np.arange(count) + offset))
    return totals / totals[-1]


def _choose_codes(count: int) -> list[Code]:
    """The same for every seed, so that a model of one synthetic hospital can code another."""
    queues = {}
    for system, common in _COMMON.items():
        rest = np.random.default_rng(0).permutation(sorted(cms_titles(system).keys() - set(common.split())))
        queues[system] = [parse_code(system, code) for code in (*common.split(), *rest.tolist())]
    if count > (most := sum(map(len, queues.values()))):
        raise MedcodeError(f"ICD-9 has {most:,} codes. Ask for no more than that with --codes.")
    spacing = {"ICD9CM": 1, "ICD9Proc": _PROCEDURE_EVERY - 1}
    ranked = sorted(
        ((position + 1) * spacing[system], code)
        for system, queue in queues.items()
        for position, code in enumerate(queue)
        if code
    )
    return [code for _, code in ranked[:count]]
