"""From the matches of a whole encounter to one row for each candidate code."""

from collections.abc import Sequence

import numpy as np

from medcode_spark.coders.linker.cues import FAR
from medcode_spark.coders.linker.features import FeatureTable, PassageMatches, best_overlapping
from medcode_spark.coders.linker.overlaps import overlap_features
from medcode_spark.coders.linker.terms import Origin, Terms

KEYS = ("label", "family", "reading", "row")
"""Columns that say which match a row is, and are no features."""
_REACH_OF_A_DENIAL = 6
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
    is_denied = np.minimum(features["denied"], features["denied_after"]) <= _REACH_OF_A_DENIAL
    context = np.where(is_denied | (features["of_a_relative"] < FAR), 0.45, 1)
    return (fit * lead**3 * context * features["precision"]).astype(np.float32)


def scored_matches(
    terms: Terms, matched: PassageMatches, number: int, probabilities: np.ndarray, plain: np.ndarray | None = None
) -> FeatureTable:
    """The matches that are worth keeping, with their chances and those of their rivals.

    `plain` are the chances by the text alone, whatever the record of the term and its code.
    """
    matches = matched.matches
    table = matched.features | overlap_features(terms, matches, probabilities) | {"chance": probabilities}
    table["lead"] = probabilities - best_overlapping(table)
    if plain is not None:
        table |= {f"{name}_plain": column for name, column in overlap_features(terms, matches, plain).items()} | {
            "plain": plain
        }
    keys = (
        terms.label[matches.term],
        terms.family[matches.term],
        np.full(len(probabilities), number),
        np.arange(len(probabilities)),
    )
    return take(table | dict(zip(KEYS, keys, strict=True)), probabilities >= _MIN_PROBABILITY)


def best_of_each_code(table: FeatureTable) -> FeatureTable:
    """Sorted by label, and best first within one."""
    order = np.lexsort((-table["chance"], table["label"]))
    labels = table["label"][order]
    return take(table, order[np.arange(len(labels)) - labels.searchsorted(labels) < _MOST_MATCHES_A_CODE])


def by_code(matches: FeatureTable) -> FeatureTable:
    """Each code's best match, with what its other matches and the other codes add. Takes `best_of_each_code`."""
    _, starts, counts = np.unique(matches["label"], return_index=True, return_counts=True)
    codes, probability = take(matches, starts), matches["chance"]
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
    codes["chance_sum"] = np.add.reduceat(probability, starts)
    codes["leading_sum"] = np.add.reduceat(probability * (matches["lead"] > 0), starts)
    codes["second_chance"] = np.where(counts > 1, probability[np.minimum(starts + 1, len(probability) - 1)], 0)
    for name, groups in (("family", codes["family"]), ("block", codes["block"]), ("system", codes["system"])):
        codes[f"best_in_{name}"], codes[f"sum_in_{name}"] = _others(groups, codes["chance"])
    return codes


def _others(groups: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The highest chance among the others of each row's group, and the sum of their chances."""
    _, group = np.unique(groups, return_inverse=True)
    order = np.lexsort((-probabilities, group))
    leaders = order[group[order].searchsorted(group)]
    is_leader = leaders == np.arange(len(probabilities))
    runner_up = np.zeros(len(probabilities), np.float32)
    np.maximum.at(runner_up, group[~is_leader], probabilities[~is_leader])
    return np.where(is_leader, runner_up[group], probabilities[leaders]), np.bincount(group, probabilities)[
        group
    ] - probabilities
