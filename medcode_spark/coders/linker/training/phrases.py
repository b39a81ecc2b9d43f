"""Terms from the training notes: annotated mentions or, where there are none, phrases that go with a billed code."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from medcode_spark.coders.linker.features import MAX_RARITY
from medcode_spark.coders.linker.terms import Origin, Term
from medcode_spark.records import Case, Code
from medcode_spark.text.passages import Gap, Passage
from medcode_spark.text.spelling import stem
from medcode_spark.training.word_statistics import WordStatistics

_FUNCTION_WORD_SHARE, _LONGEST_FUNCTION_WORD = 0.004, 4
_LONGEST_MINED, _MOST_MINED_A_CODE, _LEAST_DICE = 3, 8, 0.25


class Phrase(NamedTuple):
    term: Term
    cases: list[int]
    """The cases that it came from."""
    extents: list[int]
    """How many words it spanned in each."""


def rarity_of(shares: Mapping[str, float]) -> dict[str, float]:
    return {word: round(float(np.clip(-np.log(share) - 3, 0.3, MAX_RARITY)), 2) for word, share in shares.items()}


def mention_phrases(cases: Sequence[Case], words: WordStatistics, numbers: Mapping[Code, int]) -> list[Phrase]:
    rarity, phrases = rarity_of(words.shares), dict[tuple[int, frozenset[str]], Phrase]()
    for number, (case, passages) in enumerate(zip(cases, words.passages, strict=True)):
        for passage in passages:
            for mention, positions in passage.locate(case.mentions):
                # A last word is kept however common it is, as the A of hepatitis A.
                kept = [
                    at for at in positions if at == positions[-1] or not _is_function_word(passage.words[at], words)
                ]
                weights = {word: rarity[word] for word in (stem(passage.words[at]) for at in kept)}
                term = Term(numbers[mention.code], Origin.MENTION, weights)
                phrase = phrases.setdefault((term.label, frozenset(weights)), Phrase(term, [], []))
                if number not in phrase.cases[-1:]:
                    phrase.cases.append(number)
                    phrase.extents.append(positions[-1] - positions[0] + 1)
    return list(phrases.values())


def mined_phrases(
    cases: Sequence[Case], words: WordStatistics, numbers: Mapping[Code, int], chosen: np.ndarray, min_patients: int
) -> list[Phrase]:
    """From the `chosen` cases: for each code, the runs of words that most nearly occur where it is billed."""
    rarity, cases_with, billed = rarity_of(words.shares), defaultdict(list), defaultdict(list)
    runs = {
        number: {run for passage in words.passages[number] for run in _runs(passage, words)}
        for number in np.flatnonzero(chosen).tolist()
    }
    for number, own in runs.items():
        for run in own:
            cases_with[run].append(number)
        for code in cases[number].codes:
            billed[code].append(number)
    phrases = []
    for code, holders in sorted(billed.items()):
        together = Counter(run for number in holders for run in runs[number] if len(cases_with[run]) >= min_patients)
        ranked = sorted(
            (-2 * count / (len(holders) + len(cases_with[run])), run)
            for run, count in together.items()
            if count >= min_patients
        )
        for dice, run in ranked[:_MOST_MINED_A_CODE]:
            sources = sorted(set(holders).intersection(cases_with[run]))
            if -dice >= _LEAST_DICE and len({cases[number].patient_id for number in sources}) >= min_patients:
                term = Term(numbers[code], Origin.MINED, {word: rarity[word] for word in run})
                phrases.append(Phrase(term, sources, [len(run)] * len(sources)))
    return phrases


def _is_function_word(word: str, words: WordStatistics) -> bool:
    common = words.shares.get(stem(word), 0) > _FUNCTION_WORD_SHARE
    return common and len(word) <= _LONGEST_FUNCTION_WORD and not word.isdigit() and len(words.shares) > 1000


def _runs(passage: Passage, words: WordStatistics) -> Iterator[tuple[str, ...]]:
    run: tuple[str, ...] = ()
    for word, gap in zip(passage.words, passage.gaps.tolist(), strict=True):
        if gap >= Gap.COMMA or stem(word) not in words.shares:
            run = ()
        if stem(word) in words.shares and not _is_function_word(word, words):
            run = (*run, stem(word))[-_LONGEST_MINED:]
            yield from (run[start:] for start in range(len(run)))
