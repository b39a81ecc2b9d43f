"""From the matches of a whole encounter to one row for each candidate code."""

from collections.abc import Sequence

import numpy as np

from medcode_spark.coders.linker.cues import FAR
from medcode_spark.coders.linker.features import FeatureTable, PassageMatches, best_overlapping
from medcode_spark.coders.linker.overlaps import overlap_features
from medcode_spark.coders.linker.terms import Origin, Terms

KEYS = ("label", "family", "passage", "row")
"""The columns that identify a match. They are not features."""
_NEGATION_REACH = 6
_MIN_PROBABILITY, _MOST_MATCHES_A_CODE = 0.001, 8


def take(table: FeatureTable, rows: np.ndarray) -> FeatureTable:
    return {name: column[rows] for name, column in table.items()}


def stack(tables: Sequence[FeatureTable]) -> FeatureTable:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def untrained_probabilities(terms: Terms, matched: PassageMatches) -> np.ndarray:
    """A rule in place of the ranker, for when there are too few labels to train one."""
    features = matched.features
    fit = features["cover"] ** 6 * (1 - np.exp(-features["found_mass"] / 3)) * features["usual_form"]
    fit *= np.where(features["says_other"], 0.8, 1) * np.where(features["origin"] == Origin.SYNONYM, 0.9, 1)
    fit *= np.where(features["says_without"], 0.97, 1)
    lead = fit / np.maximum(fit, best_overlapping(overlap_features(terms, matched.matches, fit))).clip(1e-6)
    is_negated = np.minimum(features["denied"], features["denied_after"]) <= _NEGATION_REACH
    context = np.where(is_negated | (features["of_a_relative"] < FAR), 0.45, 1)
    return (fit * lead**3 * context * features["precision"]).astype(np.float32)


def scored_matches(
    terms: Terms, matched: PassageMatches, number: int, probabilities: np.ndarray, plain: np.ndarray | None = None
) -> FeatureTable:
    """The matches above a low score, with their scores and those of the candidates that overlap them.

    `number` is the passage's. `plain` are the scores of the ranker that has no training statistics.
    """
    matches = matched.matches
    table = matched.features | overlap_features(terms, matches, probabilities) | {"score": probabilities}
    table["lead"] = probabilities - best_overlapping(table)
    if plain is not None:
        table |= overlap_features(terms, matches, plain, "_plain") | {"plain": plain}
    rows = np.arange(len(probabilities))
    keys = terms.label[matches.term], terms.family[matches.term], np.full(len(rows), number), rows
    return take(table | dict(zip(KEYS, keys, strict=True)), probabilities >= _MIN_PROBABILITY)


def best_of_each_code(table: FeatureTable) -> FeatureTable:
    """Sorted by label, and best first within one."""
    order = np.lexsort((-table["score"], table["label"]))
    labels = table["label"][order]
    return take(table, order[np.arange(len(labels)) - labels.searchsorted(labels) < _MOST_MATCHES_A_CODE])


def by_code(matches: FeatureTable) -> FeatureTable:
    """Each code's best match, with what its other matches and the other codes add. Takes `best_of_each_code`."""
    _, starts, counts = np.unique(matches["label"], return_index=True, return_counts=True)
    codes, probability = take(matches, starts), matches["score"]
    from_title = matches["origin"] >= Origin.TITLE
    for name, values in {
        "best_title": probability * from_title,
        "best_phrase": probability * ~from_title,
        "best_plain": matches.get("plain", probability),
        "best_lead": matches["lead"],
        "best_cover": matches["cover"],
        "most_support": matches["support"],
        "least_denied": matches["denied"],
    }.items():
        codes[name] = np.maximum.reduceat(values, starts)
    codes["matches"] = counts
    codes["score_sum"] = np.add.reduceat(probability, starts)
    codes["leading_sum"] = np.add.reduceat(probability * (matches["lead"] > 0), starts)
    codes["second_score"] = np.where(counts > 1, probability[np.minimum(starts + 1, len(probability) - 1)], 0)
    for name, groups in (("family", codes["family"]), ("block", codes["block"]), ("system", codes["system"])):
        codes[f"best_in_{name}"], codes[f"sum_in_{name}"] = others_in_group(groups, codes["score"])
    return codes


def others_in_group(groups: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The highest score among the other rows of each row's group, and the sum of their scores."""
    _, group = np.unique(groups, return_inverse=True)
    order = np.lexsort((-scores, group))
    leaders = order[group[order].searchsorted(group)]
    is_leader = leaders == np.arange(len(scores))
    runner_up = np.zeros(len(scores), np.float32)
    np.maximum.at(runner_up, group[~is_leader], scores[~is_leader])
    return np.where(is_leader, runner_up[group], scores[leaders]), np.bincount(group, scores)[group] - scores
