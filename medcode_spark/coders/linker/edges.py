"""Grows or trims the words that a term matched into the mention that an annotator would mark."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from medcode_spark.coders.linker.features import FeatureTable, PassageMatches
from medcode_spark.coders.linker.ranker import Ranker
from medcode_spark.coders.linker.search import Matches
from medcode_spark.coders.linker.tagger import BEGINS, ENDS, INSIDE
from medcode_spark.coders.linker.terms import ABSENT
from medcode_spark.records import Evidence
from medcode_spark.text.passages import Gap, Passage

STEPS = np.arange(-3, 7)
"""Outwards from the first or the last matched word."""
_BASIC = ("system", "origin", "cover", "missing_share", "extent", "usual_extent", "words_used", "support")
OF_THE_MATCH = (*_BASIC, "code_rate", "chapter_rate", "says_side", "says_unspecified", "wider_fit", "fit")
_COST_OF_A_WRONG_WORD = 0.03
_LONGEST_BRIDGE = 3


def edge_options(
    matched: PassageMatches, rows: np.ndarray, matches: Matches
) -> tuple[np.ndarray, np.ndarray, FeatureTable]:
    """(matches, 2, steps): the words where each match could begin and end, and which of them are possible.
    Then the features of the possible ones."""
    passage = matched.passage
    edge, outwards = np.stack([matches.first, matches.last], 1)[..., None], np.array([-1, 1])[:, None]
    words = np.clip(edge + outwards * STEPS, 0, len(passage) - 1)
    possible = (words == edge + outwards * STEPS) & (passage.sentence_of[words] == passage.sentence_of[edge])
    possible &= edge[:, :1] - edge[:, 1:] <= STEPS
    match, side, step = np.nonzero(possible)
    word, origin, system = words[possible], edge[match, side, 0], matched.features["system"][rows][match]
    beyond, own_head = np.clip(word + 2 * side - 1, 0, len(passage) - 1), np.where(side, ENDS, BEGINS)
    gaps, stops = np.append(passage.gaps, Gap.SENTENCE), np.cumsum(passage.gaps >= Gap.BRACKET)
    inside = np.vstack([np.zeros_like(matched.tags[:1, :, INSIDE]), matched.tags[:, :, INSIDE].cumsum(0)])
    claimed = np.zeros((len(passage) + 1, matched.tags.shape[1]), np.float32)  # `ABSENT` goes to the last row
    np.maximum.at(
        claimed, (matched.matches.positions, matched.features["system"][:, None]), matched.features["sure"][:, None]
    )
    table = {
        "side": side,
        "width": (matches.last - matches.first)[match],
        "length": (passage.ends - passage.starts)[word],
        "claimed": claimed[word, system],
        "claimed_beyond": claimed[beyond, system],
        "step": STEPS[step],
        "is_edge": matched.tags[word, system, own_head],
        "is_inside": matched.tags[word, system, INSIDE],
        "rarity": matched.rarity[word],
        "gap_beyond": gaps[word + side],
        "inside_beyond": matched.tags[beyond, system, INSIDE],
        "edge_beyond": matched.tags[beyond, system, own_head],
        "rarity_beyond": matched.rarity[beyond],
        "edge_at_match": matched.tags[origin, system, own_head],
        "gap_at_match": gaps[origin + side],
        "rarity_at_match": matched.rarity[origin],
        "stops_crossed": np.abs(stops[word] - stops[origin]),
        "inside_crossed": np.abs(inside[word + side, system] - inside[origin + side, system])
        / np.abs(STEPS[step]).clip(1),
    }
    return words, possible, table | {name: matched.features[name][rows][match] for name in OF_THE_MATCH}


def place_edges(
    matched: PassageMatches, rows: np.ndarray, matches: Matches, ranker: Ranker, slack: int
) -> tuple[np.ndarray, np.ndarray]:
    """(matches, 2): each edge where it is likeliest to take in the true one with at most `slack` characters to
    spare, and how likely that is."""
    passage, (words, possible, table) = matched.passage, edge_options(matched, rows, matches)
    probabilities = np.zeros(words.shape)
    probabilities[possible] = ranker.probabilities(table)
    reach = np.stack([-passage.starts[words[:, 0]], passage.ends[words[:, 1]]], 1)
    spare = reach[..., None] - reach[..., None, :]
    holds = (((spare >= 0) & (spare <= slack)) * probabilities[..., None, :]).sum(3)
    cost = _COST_OF_A_WRONG_WORD * probabilities @ np.abs(STEPS[:, None] - STEPS)
    best = np.where(possible, holds - cost, -np.inf).argmax(2)[..., None]
    chosen = np.take_along_axis(words, best, 2)[..., 0]
    bare = np.stack([matches.first, matches.last], 1)
    return np.where(chosen[:, :1] <= chosen[:, 1:], chosen, bare), np.take_along_axis(holds, best, 2)[..., 0]


def as_evidence(passage: Passage, positions: Sequence[int], first: int, last: int) -> Evidence:
    """The matched words between these edges, with the few words that join them."""
    matched = sorted({at for at in positions if at != ABSENT})
    kept = {*range(first, matched[0]), *matched, *range(matched[-1], last + 1)}
    for left, right in pairwise(matched):
        if right - left <= _LONGEST_BRIDGE + 1 and passage.gaps[left + 1 : right + 1].max() < Gap.COMMA:
            kept.update(range(left, right))
    return passage.evidence(sorted({first, last} | {at for at in kept if first <= at <= last}))
