"""Compares each match with the other candidates that overlap it."""

import numpy as np

from medcode_spark.coders.linker.search import Matches
from medcode_spark.coders.linker.terms import ABSENT, Terms
from medcode_spark.jit import kernel

OVERLAP_KINDS = (
    "wider",
    "same_words",
    "narrower",
    "crossing",
    "relative",
    "better",
    "overlap_sum",
    "other_system",
    "same_code",
)
_WIDER, _SAME, _NARROWER, _CROSSING, _SAME_CATEGORY, _BETTER, _SUM, _OTHER_SYSTEM, _SAME_CODE = range(9)
_NEGLIGIBLE = 0.01


def overlap_features(terms: Terms, matches: Matches, scores: np.ndarray, suffix: str = "") -> dict[str, np.ndarray]:
    """For each match: the best score among the overlapping matches of each kind, how many are `better`, and their sum.

    Another match is `wider` if it has all of this one's words and more, and `crossing` if each has words that the
    other lacks. A `relative` has another code of the same category. `suffix` ends each feature's name.
    """
    ordered = np.sort(matches.positions, axis=1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = ABSENT  # one word can stand for several of a term's
    kinds = (column[matches.term] for column in (terms.label, terms.family, terms.system))
    table = _compare(ordered, matches.first, matches.last, *kinds, scores.astype(np.float32))
    return {kind + suffix: column for kind, column in zip(OVERLAP_KINDS, table.T, strict=True)}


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
    table = np.zeros((len(scores), _SAME_CODE + 1), np.float32)
    if len(scores) == 0:
        return table
    sizes, considered = (positions != ABSENT).sum(1), np.flatnonzero(scores >= _NEGLIGIBLE)
    claimed = np.full(last.max() + 1, -1)
    for one in range(len(scores)):
        for position in positions[one]:
            if position != ABSENT:
                claimed[position] = one
        for other in considered:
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
                kind = _SAME_CODE
            else:
                has_all, has_no_more = shared == sizes[one], shared == sizes[other]
                kind = (_SAME if has_no_more else _WIDER) if has_all else (_NARROWER if has_no_more else _CROSSING)
                table[one, _BETTER] += scores[other] > scores[one]
                table[one, _SUM] += scores[other]
                if family[other] == family[one]:
                    table[one, _SAME_CATEGORY] = max(table[one, _SAME_CATEGORY], scores[other])
            table[one, kind] = max(table[one, kind], scores[other])
    return table
