"""One reviewer's work on a lakehouse: what they are shown, and what they decide."""

import threading
from collections import defaultdict
from dataclasses import asdict, fields
from datetime import UTC, datetime

from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.records import Code
from medcode_spark.review.records import Decision, LatestState, ShownEncounter
from medcode_spark.review.results import PinnedResults

# Held while decisions are written or read back, so that a reading never replaces a newer decision.
_DECISIONS_LOCK = threading.Lock()


class ReviewSession:
    """Notes and results stay as they were until `reload`. Decisions are always written to the lakehouse at once."""

    def __init__(self, tables: Tables, reviewer: str, only: str | None = None) -> None:
        """For all encounters, or `only` the one with this id."""
        self.tables, self.reviewer, self._only = tables, reviewer, only
        self._decisions: dict[str, list[Decision]] = {}
        self.reload()

    def reload(self) -> None:
        """Reads the latest notes, results and decisions."""
        results = PinnedResults(self.tables, self._only)
        with _DECISIONS_LOCK:
            self._decisions = self._read_decisions(self._only)
            for encounter_id, decisions in self._decisions.items():
                results.listing.set_decisions(encounter_id, decisions)
            self.results = results

    def encounter(self, encounter_id: str) -> ShownEncounter:
        """The encounter with its notes, its codes and the decisions that this session knows of."""
        return self.results.encounter(encounter_id, self._decisions.get(encounter_id, []))

    def latest(self, encounter_id: str) -> LatestState:
        """Reads other reviewers' decisions on the encounter, and whether its notes have changed."""
        with _DECISIONS_LOCK:
            decisions = self._read_decisions(encounter_id).get(encounter_id, [])
            self._keep(encounter_id, decisions)
        codes = [self.results.titles.describe(Code(one.system, one.code)) for one in decisions]
        return LatestState(input_hash=self.results.todays_hash(encounter_id), decisions=decisions, codes=codes)

    def decide(self, decision: Decision) -> list[Decision]:
        """Stores a decision, and returns those that now stand on its encounter."""
        encounter_id, code = decision.encounter_id, Code(decision.system, decision.code)
        row = self.results.listing.row(encounter_id)
        if not (code in self.results.titles or " ".join(code) in {*row.billed, *row.not_billed, *row.decisions}):
            raise MedcodeError(f"{code.code} is not a known {code.system} code.")
        with _DECISIONS_LOCK:
            stored = asdict(decision) | {"patient_id": row.patient_id, "decided_at": datetime.now(UTC)}
            self.tables.append_row("decisions", stored)
            standing = _after(self._decisions.get(encounter_id, []), decision)
            self._keep(encounter_id, standing)
        return standing

    def _keep(self, encounter_id: str, decisions: list[Decision]) -> None:
        self._decisions[encounter_id] = decisions
        self.results.listing.set_decisions(encounter_id, decisions)

    def _read_decisions(self, only: str | None) -> dict[str, list[Decision]]:
        rows = self.tables.read("decisions")
        if only is not None:
            rows = rows.where(F.col("encounter_id") == only)
        names = [field.name for field in fields(Decision)]
        standing: dict[str, list[Decision]] = defaultdict(list)
        for row in sorted(rows.select(F.unix_micros("decided_at"), *names).collect(), key=lambda row: row[0]):
            decision = Decision(**{name: row[name] for name in names})
            standing[row.encounter_id] = _after(standing[row.encounter_id], decision)
        return dict(standing)


def _after(standing: list[Decision], new: Decision) -> list[Decision]:
    """A decision or an undo replaces only the same reviewer's decision on the same code."""
    others = [one for one in standing if (one.system, one.code, one.reviewer) != (new.system, new.code, new.reviewer)]
    return others if new.decision == "undo" else [*others, new]
