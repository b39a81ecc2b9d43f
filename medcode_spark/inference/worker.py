"""What a Python worker does with its encounters."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from medcode_spark.coders.model import Model, Ranking, without_collector
from medcode_spark.codes.releases import Calendar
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
    flags: str | None = None
    rulings: str = "[]"
    words: int | None = None
    unknown_words: int | None = None


class Options(NamedTuple):
    floor: float
    plain: bool = False
    """The coder's own scores, with no parents and no guidelines, as the papers' tables need them."""
    calendar: Calendar | None = None
    refuse_unreadable: bool = False


@lru_cache(maxsize=1)
def worker_model(folder: Location, device: str | None, calendar: Calendar | None = None) -> Model:
    """Loaded once for a worker, which outlives its tasks. The folder's name is the model's digest."""
    return Model.load(folder, bulk=True, device=device, calendar=calendar)


@without_collector()
def code_batch(model: Model, encounters: Sequence[Encounter], options: Options) -> list[Outcome]:
    if (out_of_vocabulary := model.out_of_vocabulary) is None:
        return _code(model, encounters, options)
    counts = [out_of_vocabulary.count([note.text for note in encounter.notes]) for encounter in encounters]
    refused = [options.refuse_unreadable and out_of_vocabulary.is_unreadable(*own) for own in counts]
    coded = iter(_code(model, [one for one, out in zip(encounters, refused, strict=True) if not out], options))
    outcomes = []
    for (words, unknown), out in zip(counts, refused, strict=True):
        outcome = Outcome("unreadable", f"{unknown / words:.0%} of its words are unknown") if out else next(coded)
        outcomes.append(outcome._replace(words=words, unknown_words=unknown))
    return outcomes


def _code(model: Model, encounters: Sequence[Encounter], options: Options) -> list[Outcome]:
    """An encounter that raises is found by halving, and fails alone."""
    try:
        rankings = list(model.rank(encounters, min_score=options.floor, plain=options.plain))
    except Exception as error:
        if len(encounters) == 1:
            return [Outcome("failed", type(error).__name__)]  # its message could quote the note
        middle = len(encounters) // 2
        halves = encounters[:middle], encounters[middle:]
        return [outcome for half in halves for outcome in _code(model, half, options)]
    return list(map(_outcome, encounters, rankings))


def _outcome(encounter: Encounter, ranking: Ranking) -> Outcome:
    system, code, _, score, assigned, evidence, flags, rank, reason = ranking
    flagged = None
    if any(flags):
        triples = ((*label, flag) for *label, own in zip(system, code, flags, strict=True) for flag in own)
        flagged = _encode([dict(zip(("system", "code", "flag"), triple, strict=True)) for triple in triples])
    ruled = (row for row in zip(system, code, rank, reason, strict=True) if row[2] or row[3])
    rulings = _encode([dict(zip(("system", "code", "rank", "reason"), row, strict=True)) for row in ruled])
    status = "coded" if encounter.has_text else "no_text"
    return Outcome(status, None, system, code, score, assigned, _as_json(evidence), flagged, rulings)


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
