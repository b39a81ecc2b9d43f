"""What a Python worker does with its encounters."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from medcode_spark.coders.model import Model, without_collector
from medcode_spark.records import Encounter, Evidence
from medcode_spark.storage import Location

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_quoted = lru_cache(maxsize=1024)(_encode)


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
        rankings = list(model.rank(encounters, min_score=floor))
    except Exception as error:
        if len(encounters) == 1:
            return [Outcome("failed", type(error).__name__)]  # its message could quote the note
        middle = len(encounters) // 2
        return code_batch(model, encounters[:middle], floor) + code_batch(model, encounters[middle:], floor)
    return [
        Outcome("coded" if encounter.has_text else "no_text", None, system, code, score, assigned, _as_json(evidence))
        for encounter, (system, code, _, score, assigned, evidence) in zip(encounters, rankings, strict=True)
    ]


def _as_json(evidence: Sequence[tuple[Evidence, ...]]) -> list[str]:
    """By hand for one unbroken passage, which most codes have: `json` costs five times as much."""
    texts = []
    for passages in evidence:
        if len(passages) == 1 and len(passages[0].spans) == 1:
            ((note_id, ((start, end),)),) = passages
            texts.append(f'[{{"note_id":{_quoted(note_id)},"spans":[[{start},{end}]]}}]')
        else:
            texts.append(_encode([{"note_id": note_id, "spans": spans} for note_id, spans in passages]))
    return texts
