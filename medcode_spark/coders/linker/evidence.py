"""Chooses the mentions to show for each code."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medcode_spark.coders.linker.candidates import stack, take
from medcode_spark.coders.linker.edges import OF_THE_MATCH, as_evidence, place_edges
from medcode_spark.coders.linker.features import FeatureTable, PassageMatches
from medcode_spark.coders.linker.ranker import Ranker
from medcode_spark.coders.linker.search import Matches
from medcode_spark.coders.linker.terms import ABSENT
from medcode_spark.records import Evidence

_NEAR = 5
_MIN_SHARE_TO_TRY, _MIN_SHARE_TO_SHOW = 0.15, 0.4  # of the score of the code's best match


class SpanSelector(NamedTuple):
    """Learnt from annotated mentions: where a mention begins and ends, and which mention to show."""

    edges: Ranker
    passages: Ranker
    slack: int


def for_evidence(matched: PassageMatches) -> PassageMatches:
    """Without the features that only scoring needs, which are most of its memory."""
    needed = (*OF_THE_MATCH, "sure", "term_words")
    return matched._replace(features={name: matched.features[name] for name in needed})


def placements(matched: PassageMatches, rows: np.ndarray) -> tuple[np.ndarray, Matches]:
    """Each of these matches as it is and, if it has distant words, also without them. Returns the row of each."""
    matches, sentence_of = matched.matches.take(rows), matched.passage.sentence_of
    reach = _NEAR + matched.features["term_words"][rows, None]
    distant = abs(matches.positions - matches.anchor[:, None]) >= reach
    distant |= sentence_of[matches.positions] != sentence_of[matches.anchor, None]
    cut = np.flatnonzero((distant & (matches.positions != ABSENT)).any(1))
    close = matches._replace(positions=np.where(distant, ABSENT, matches.positions)).take(cut)
    return np.append(rows, rows[cut]), Matches(*map(np.concatenate, zip(matches, close, strict=True)))


def propose(
    matched_passages: Sequence[PassageMatches], kept: FeatureTable, edges: Ranker, slack: int
) -> tuple[list[Evidence], FeatureTable]:
    """Possible mentions and their features, from `best_of_each_code`."""
    kept = kept | {"share_of_best": _share_of_best(kept)}
    kept, places, tables = take(kept, kept["share_of_best"] >= _MIN_SHARE_TO_TRY), [], []
    for number in np.unique(kept["passage"]).tolist():
        matched, own = matched_passages[number], take(kept, kept["passage"] == number)
        rows, matches = placements(matched, own["row"])
        chosen, holds = place_edges(matched, rows, matches, edges, slack)
        pairs = zip(matches.positions.tolist(), chosen.tolist(), strict=True)
        found = [as_evidence(matched.passage, positions, *pair) for positions, pair in pairs]
        table = take(own, (rows[:, None] == own["row"]).argmax(1))
        same_code, (first, last) = table["label"][:, None] == table["label"], chosen.T
        overlaps = same_code & (first[:, None] <= last) & (last[:, None] >= first)
        table |= {
            "is_cut": np.arange(len(rows)) >= len(own["row"]),
            "width": last - first,
            "fragments": np.array([len(place.spans) for place in found]),
            "start_holds": holds[:, 0],
            "end_holds": holds[:, 1],
            "both_hold": holds.prod(1) * table["score"],
            "agreeing": (same_code & (first[:, None] == first) & (last[:, None] == last)) @ table["score"],
            "overlapping": overlaps @ table["score"],
            "earlier": (same_code & (last < first[:, None])) @ table["score"],
            "later": (same_code & (first > last[:, None])) @ table["score"],
        }
        places += found
        tables.append(table)
    return places, stack(tables)


def evidence_by_label(
    matched_passages: Sequence[PassageMatches], kept: FeatureTable, span_selector: SpanSelector | None
) -> dict[int, list[Evidence]]:
    """Best first, and none overlapping another of its code."""
    if not len(kept["label"]):
        return {}
    if span_selector:
        places, table = propose(matched_passages, kept, span_selector.edges, span_selector.slack)
        probabilities = span_selector.passages.probabilities(table)
    else:
        table, probabilities = kept, kept["score"]
        places = [_as_matched(matched_passages[at], row) for at, row in zip(kept["passage"], kept["row"], strict=True)]
    shown: dict[int, list[Evidence]] = {}
    best: dict[int, float] = {}
    for row in np.argsort(-probabilities, kind="stable").tolist():
        label = int(table["label"][row])
        earlier = shown.setdefault(label, [])
        is_strong = probabilities[row] >= _MIN_SHARE_TO_SHOW * best.setdefault(label, probabilities[row])
        if is_strong and not any(_overlap(places[row], other) for other in earlier):
            earlier.append(places[row])
    return shown


def _share_of_best(kept: FeatureTable) -> np.ndarray:
    return kept["score"] / kept["score"][kept["label"].searchsorted(kept["label"])]


def _as_matched(matched: PassageMatches, row: int) -> Evidence:
    positions = [at for at in matched.matches.positions[row].tolist() if at != ABSENT]
    return as_evidence(matched.passage, positions, min(positions), max(positions))


def _overlap(one: Evidence, other: Evidence) -> bool:
    pairs = ((first, second) for first in one.spans for second in other.spans)
    return one.note_id == other.note_id and any(a[0] < b[1] and b[0] < a[1] for a, b in pairs)
