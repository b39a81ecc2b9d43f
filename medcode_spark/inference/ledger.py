"""The record of each coding run, and what it says about drift."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime

from pyspark.sql import functions as F

from medcode_spark.errors import describe
from medcode_spark.lakehouse.schema import STATUSES
from medcode_spark.lakehouse.tables import Tables

_ENCOUNTERS_THAT_SHOW_DRIFT = 20
_UNKNOWN_SHARE_MARGIN, _CODE_COUNT_FACTOR = 0.1, 2


@dataclass(frozen=True, kw_only=True)
class CodingSummary:
    run_id: str
    model: str
    model_digest: str
    status: str = "unfinished"
    """`ok`, `too_many_failures`, `error` or `dry_run`; `unfinished` while it runs, and if it is killed."""
    error: str | None = None
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0.0
    encounters: int = 0
    """The sum of the eight counts that follow."""
    unchanged: int = 0
    outside_range: int = 0
    pending: int = 0
    """Due, but not reached."""
    coded: int = 0
    no_text: int = 0
    too_long: int = 0
    unreadable: int = 0
    failed: int = 0
    unknown_share: float | None = None
    training_unknown_share: float | None = None
    codes_an_encounter: float | None = None
    training_codes_an_encounter: float | None = None
    drift: tuple[str, ...] = ()

    @property
    def failure_rate(self) -> float:
        failures = self.failed + self.unreadable
        return failures / max(failures + self.coded, 1)

    def timed(self, **changes: object) -> "CodingSummary":
        seconds = round(time.time() - self.started_at.timestamp(), 2)
        return replace(self, seconds=seconds, **changes)  # type: ignore[arg-type]


def enter(tables: Tables, run: CodingSummary) -> None:
    tables.append_row("run_log", asdict(run))


@contextmanager
def entered(tables: Tables, run: CodingSummary) -> Iterator[None]:
    """Records the run's start and any error, so that a run that dies is in the ledger too."""
    enter(tables, run)
    try:
        yield
    except Exception as error:
        with suppress(Exception):  # Spark may be what failed, and the first error is the one to show
            enter(tables, run.timed(status="error", error=describe(error)))
        raise


def with_outcome(tables: Tables, run: CodingSummary) -> CodingSummary:
    """Counted from what was stored."""
    coded = F.col("status") == "coded"
    *counts, unknown, words, codes = (
        tables.read("results")
        .where(F.col("run_id") == run.run_id)
        .agg(
            *(F.count_if(F.col("status") == status) for status in STATUSES),
            F.sum("unknown_words"),
            F.sum("words"),
            F.avg(F.when(coded, F.expr("size(filter(suggestions.assigned, one -> one))"))),
        )
        .collect()[0]
    )
    run = replace(run, **dict(zip(STATUSES, counts, strict=True)), pending=run.pending - sum(counts))
    run = replace(run, unknown_share=unknown / words if words else None, codes_an_encounter=codes)
    return replace(run, drift=tuple(_drift(run)))


def _drift(run: CodingSummary) -> Iterator[str]:
    if run.coded + run.unreadable < _ENCOUNTERS_THAT_SHOW_DRIFT:
        return
    now, usual = run.unknown_share, run.training_unknown_share
    if now is not None and usual is not None and now > usual + _UNKNOWN_SHARE_MARGIN:
        yield f"{now:.0%} of the words are unknown to the model, against {usual:.0%} in training."
    now, usual = run.codes_an_encounter, run.training_codes_an_encounter
    if now is not None and usual and not usual / _CODE_COUNT_FACTOR <= now <= usual * _CODE_COUNT_FACTOR:
        yield f"An encounter gets {now:.1f} codes, against {usual:.1f} billed in training."
