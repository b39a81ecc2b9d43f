"""Learns which words of a title a mention's words stand for, such as resection and kidney for nephrectomy."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from medcode_spark.coders.linker.lexicon import Lexicon, Relations, units_of

_ROUNDS, _UNEXPLAINED, _MIN_PROBABILITY = 12, 0.03, 0.04
_STEM_SMOOTHING, _AFFIX_SMOOTHING = 1.0, 2.5


def learn_translations(pairs: Sequence[tuple[Sequence[str], Sequence[int]]], lexicon: Lexicon) -> Relations:
    """From (a mention's stems, its title's word numbers) pairs.

    Each title word is a noisy OR of the mention's stems and affixes, fitted by expectation maximisation.
    """
    related = lexicon.related(word for stems, _ in pairs for word in stems)
    links: dict[tuple[str, int], int] = {}
    uses: Counter[str] = Counter()
    event_of, link_of, otherwise = [], [], list[float]()
    for stems, title in pairs:
        units = sorted({unit for word in stems for unit in units_of(word)})
        uses.update(units)
        for target in title:
            # Where one word already resembles the title's, the others get no credit for it.
            similarity = {word: related[word].get(target, 0) for word in stems}
            best = max(stems, key=similarity.__getitem__)
            for unit in units_of(best) if similarity[best] >= 0.6 else units:
                event_of.append(len(otherwise))
                link_of.append(links.setdefault((unit, target), len(links)))
            otherwise.append(_UNEXPLAINED)
    if not links:
        return {}
    trials = np.array([uses[unit] + (_AFFIX_SMOOTHING if "-" in unit else _STEM_SMOOTHING) for unit, _ in links])
    events, causes, probabilities = np.array(event_of), np.array(link_of), np.full(len(links), 0.1)
    for _ in range(_ROUNDS):
        happens = 1 - (1 - np.array(otherwise)) * np.exp(np.bincount(events, np.log1p(-probabilities[causes])))
        probabilities = np.bincount(causes, probabilities[causes] / happens[events]) / trials
    relations = defaultdict(list)
    for (unit, target), probability in zip(links, probabilities.tolist(), strict=True):
        if probability >= _MIN_PROBABILITY:
            relations[unit].append((target, round(probability, 3)))
    return dict(relations)
