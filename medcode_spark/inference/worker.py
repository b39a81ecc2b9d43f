"""What a Python worker does with its encounters."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from medcode_spark.coders.model import Model, without_collector
from medcode_spark.records import Encounter, Suggestion
from medcode_spark.storage import Location


class Outcome(NamedTuple):
    status: str
    error: str | None
    suggestions: str
    """JSON, which the JVM parses several times as fast as Spark converts nested Python objects."""


@lru_cache(maxsize=1)
def worker_model(folder: Location) -> Model:
    """Loaded once for a worker, which outlives its tasks. The folder's name is the model's digest."""
    return Model.load(folder, bulk=True)


@without_collector()
def code_batch(model: Model, encounters: Sequence[Encounter], floor: float) -> list[Outcome]:
    """An encounter that raises is found by halving, and fails alone."""
    try:
        suggestions = model.suggest(encounters, min_score=floor)
    except Exception as error:
        if len(encounters) == 1:
            return [Outcome("failed", type(error).__name__, "[]")]  # its message could quote the note
        middle = len(encounters) // 2
        return code_batch(model, encounters[:middle], floor) + code_batch(model, encounters[middle:], floor)
    return [
        Outcome("coded" if encounter.has_text else "no_text", None, _as_json(found))
        for encounter, found in zip(encounters, suggestions, strict=True)
    ]


def _as_json(suggestions: list[Suggestion]) -> str:
    rows = [
        {
            "system": system,
            "code": code,
            "score": score,
            "assigned": assigned,
            "evidence": [{"note_id": note_id, "spans": spans} for note_id, spans in evidence],
        }
        for system, code, _, score, assigned, evidence in suggestions
    ]
    return json.dumps(rows, separators=(",", ":"), check_circular=False)
