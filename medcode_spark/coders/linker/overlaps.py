"""How each match fares against the others that claim its words."""

import numpy as np

from medcode_spark.coders.linker.search import Matches
from medcode_spark.coders.linker.terms import ABSENT, Terms
from medcode_spark.jit import kernel

OVERLAP_FEATURES = (
    "wider",
    "same_words",
    "narrower",
    "crossing",
    "relative",
    "better",
    "rival_sum",
    "other_system",
    "ally",
)
_WIDER, _SAME, _NARROWER, _CROSSING, _RELATIVE, _BETTER, _SUM, _OTHER_SYSTEM, _ALLY = range(len(OVERLAP_FEATURES))
_NEGLIGIBLE = 0.01


def overlap_features(terms: Terms, matches: Matches, scores: np.ndarray) -> dict[str, np.ndarray]:
    """The best score among the rivals of each kind, how many are `better`, and their sum.

    A `relative` has a code of the same category. An `ally` is another term for the same code.
    """
    ordered = np.sort(matches.positions, axis=1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = ABSENT  # one word can stand for several of a term's
    kinds = (column[matches.term] for column in (terms.label, terms.family, terms.system))
    table = _compare(ordered, matches.first, matches.last, *kinds, scores.astype(np.float32))
    return dict(zip(OVERLAP_FEATURES, table.T, strict=True))


@kernel
def _compare(
    positions: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    label: np.ndarray,
    family: np.ndarray,
    system: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    table = np.zeros((len(scores), _ALLY + 1), np.float32)
    if len(scores) == 0:
        return table
    sizes, serious = (positions != ABSENT).sum(1), np.flatnonzero(scores >= _NEGLIGIBLE)
    claimed = np.full(last.max() + 1, -1)
    for one in range(len(scores)):
        for position in positions[one]:
            if position != ABSENT:
                claimed[position] = one
        for other in serious:
            if other == one or first[other] > last[one] or last[other] < first[one]:
                continue
            shared = 0
            for position in positions[other]:
                shared += position != ABSENT and claimed[position] == one
            if not shared:
                continue
            if system[other] != system[one]:
                kind = _OTHER_SYSTEM
            elif label[other] == label[one]:
                kind = _ALLY
            else:
                has_all, has_no_more = shared == sizes[one], shared == sizes[other]
                kind = (_SAME if has_no_more else _WIDER) if has_all else (_NARROWER if has_no_more else _CROSSING)
                table[one, _BETTER] += scores[other] > scores[one]
                table[one, _SUM] += scores[other]
                if family[other] == family[one]:
                    table[one, _RELATIVE] = max(table[one, _RELATIVE], scores[other])
            table[one, kind] = max(table[one, kind], scores[other])
    return table
