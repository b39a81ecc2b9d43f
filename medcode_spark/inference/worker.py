"""What a Python worker does with its encounters."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from medcode_spark.coders.model import Model, without_collector
from medcode_spark.records import Encounter, Evidence, Suggestion
from medcode_spark.storage import Location


class Outcome(NamedTuple):
    status: str
    error: str | None
    # The suggestions, a column each: Spark converts nested Python objects slowly.
    system: Sequence[str] = ()
    code: Sequence[str] = ()
    score: Sequence[float] = ()
    assigned: Sequence[bool] = ()
    evidence: Sequence[str] = ()


@lru_cache(maxsize=1)
def worker_model(folder: Location, device: str | None) -> Model:
    """Loaded once for a worker, which outlives its tasks. The folder's name is the model's digest."""
    return Model.load(folder, bulk=True, device=device)


@without_collector()
def code_batch(model: Model, encounters: Sequence[Encounter], floor: float) -> list[Outcome]:
    """An encounter that raises is found by halving, and fails alone."""
    try:
        suggestions = model.suggest(encounters, min_score=floor)
    except Exception as error:
        if len(encounters) == 1:
            return [Outcome("failed", type(error).__name__)]  # its message could quote the note
        middle = len(encounters) // 2
        return code_batch(model, encounters[:middle], floor) + code_batch(model, encounters[middle:], floor)
    return [
        _coded(found) if encounter.has_text else Outcome("no_text", None)
        for encounter, found in zip(encounters, suggestions, strict=True)
    ]


def _coded(suggestions: list[Suggestion]) -> Outcome:
    if not suggestions:
        return Outcome("coded", None)
    systems, codes, _, scores, assigned, evidence = zip(*suggestions, strict=True)
    return Outcome("coded", None, systems, codes, scores, assigned, list(map(_as_json, evidence)))


def _as_json(passages: Sequence[Evidence]) -> str:
    if len(passages) == 1 and len(passages[0].spans) == 1:  # most codes, at a fifth of the cost
        ((note_id, ((start, end),)),) = passages
        return f'[{{"note_id":{_quoted(note_id)},"spans":[[{start},{end}]]}}]'
    return json.dumps([passage._asdict() for passage in passages], separators=(",", ":"))


_quoted = lru_cache(maxsize=1024)(json.dumps)
