"""The parts that the MVC-RLDA paper takes away, one at a time, as changes to a recipe's settings."""

from collections.abc import Mapping, Sequence
from typing import Any

_Values = Mapping[str, Any]
SUMMARIES = "Discharge summary"


def ablations(recipe: _Values) -> dict[str, dict[str, Any]]:
    """By the part's name. One that the recipe does not have is left out."""
    if recipe.get("kind") != "mvc":
        return {}
    changes: dict[str, dict[str, Any]] = {
        "regulariser": {"description_weight": 0},
        "multi-view": {"kernel_sizes": [max(recipe["kernel_sizes"])]},
        "length-term": {"length_term": False},
        "other-notes": {"categories": [SUMMARIES]},
    }
    return {part: change for part, change in changes.items() if _differences(recipe, {**recipe, **change})}


def ablation_between(whole: _Values, other: _Values) -> str | None:
    """The part that `other` lacks, if that is all that sets it apart."""
    parts = ablations(whole).items()
    return next((part for part, change in parts if not _differences({**whole, **change}, other)), None)


def unregularised_twin(recipe: _Values, others: Sequence[_Values]) -> int | None:
    """The position of the most similar recipe that reads the same data in the same way, and has no regulariser."""
    same = {"kind", "attention", "categories", "top_codes", "splits", "systems", "title_examples"}
    twins = [
        (len(differences), number)
        for number, other in enumerate(others)
        if other.get("description_weight") == 0 and not (differences := _differences(recipe, other)) & same
    ]
    return min(twins)[1] if twins and recipe.get("description_weight") else None


def _differences(one: _Values, other: _Values) -> set[str]:
    return {key for key in one.keys() | other.keys() if (one.get(key) or None) != (other.get(key) or None)}
