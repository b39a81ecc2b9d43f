"""From the matches of a whole encounter to one row for each candidate code."""

from collections.abc import Sequence

import numpy as np

from medcode_spark.linking.cues import FAR
from medcode_spark.linking.reader import Reading, Table, best_rival
from medcode_spark.linking.rivals import rivalry
from medcode_spark.linking.terms import Origin, Terms

KEYS = ("label", "family", "reading", "row")
"""Columns that say which match a row is, and are no features."""
_REACH_OF_A_DENIAL = 6
_LEAST_CHANCE, _MOST_MATCHES_A_CODE = 0.001, 8


def take(table: Table, rows: np.ndarray) -> Table:
    return {name: column[rows] for name, column in table.items()}


def stack(tables: Sequence[Table]) -> Table:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def untrained_chances(terms: Terms, reading: Reading) -> np.ndarray:
    """A rule in place of the ranker, for when there are too few labels to train one."""
    features = reading.features
    fit = features["cover"] ** 6 * (1 - np.exp(-features["found_mass"] / 3)) * features["usual_form"]
    fit *= np.where(features["says_other"], 0.8, 1) * np.where(features["origin"] == Origin.SYNONYM, 0.9, 1)
    fit *= np.where(features["says_without"], 0.97, 1)
    lead = fit / np.maximum(fit, best_rival(rivalry(terms, reading.matches, fit))).clip(1e-6)
    is_denied = np.minimum(features["denied"], features["denied_after"]) <= _REACH_OF_A_DENIAL
    context = np.where(is_denied | (features["of_a_relative"] < FAR), 0.45, 1)
    return (fit * lead**3 * context * features["precision"]).astype(np.float32)


def weighed(terms: Terms, reading: Reading, number: int, chances: np.ndarray, plain: np.ndarray | None = None) -> Table:
    """The matches that are worth keeping, with their chances and those of their rivals.

    `plain` are the chances by the text alone, whatever the record of the term and its code.
    """
    matches = reading.matches
    table = reading.features | rivalry(terms, matches, chances) | {"chance": chances}
    table["lead"] = chances - best_rival(table)
    if plain is not None:
        table |= {f"{name}_plain": column for name, column in rivalry(terms, matches, plain).items()} | {"plain": plain}
    keys = (
        terms.label[matches.term],
        terms.family[matches.term],
        np.full(len(chances), number),
        np.arange(len(chances)),
    )
    return take(table | dict(zip(KEYS, keys, strict=True)), chances >= _LEAST_CHANCE)


def best_of_each_code(table: Table) -> Table:
    """Sorted by label, and best first within one."""
    order = np.lexsort((-table["chance"], table["label"]))
    labels = table["label"][order]
    return take(table, order[np.arange(len(labels)) - labels.searchsorted(labels) < _MOST_MATCHES_A_CODE])


def by_code(matches: Table) -> Table:
    """Each code's best match, with what its other matches and the other codes add. Takes `best_of_each_code`."""
    _, starts, counts = np.unique(matches["label"], return_index=True, return_counts=True)
    codes, chance = take(matches, starts), matches["chance"]
    from_title = matches["origin"] >= Origin.TITLE
    for name, values in {
        "best_title": chance * from_title,
        "best_phrase": chance * ~from_title,
        "best_plain": matches.get("plain", chance),
        "best_lead": matches["lead"],
        "best_cover": matches["cover"],
        "most_support": matches["support"],
        "least_denied": matches["denied"],
    }.items():
        codes[name] = np.maximum.reduceat(values, starts)
    codes["matches"] = counts
    codes["chance_sum"] = np.add.reduceat(chance, starts)
    codes["leading_sum"] = np.add.reduceat(chance * (matches["lead"] > 0), starts)
    codes["second_chance"] = np.where(counts > 1, chance[np.minimum(starts + 1, len(chance) - 1)], 0)
    for name, groups in (("family", codes["family"]), ("block", codes["block"]), ("system", codes["system"])):
        codes[f"best_in_{name}"], codes[f"sum_in_{name}"] = _others(groups, codes["chance"])
    return codes


def _others(groups: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The highest chance among the others of each row's group, and the sum of their chances."""
    _, group = np.unique(groups, return_inverse=True)
    order = np.lexsort((-chances, group))
    leaders = order[group[order].searchsorted(group)]
    is_leader = leaders == np.arange(len(chances))
    runner_up = np.zeros(len(chances), np.float32)
    np.maximum.at(runner_up, group[~is_leader], chances[~is_leader])
    return np.where(is_leader, runner_up[group], chances[leaders]), np.bincount(group, chances)[group] - chances
