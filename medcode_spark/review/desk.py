"""A lakehouse as a reviewer sees it: pinned, so that the notes and the offsets into them agree."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any, Literal

from pyspark.sql import functions as F

from medcode_spark.codes.systems import DEFAULT_SYSTEMS, revision_of
from medcode_spark.errors import MedcodeError
from medcode_spark.inference.stored import manifests_of
from medcode_spark.lakehouse.schema import bucket_of
from medcode_spark.lakehouse.tables import Snapshot, Tables
from medcode_spark.records import Code
from medcode_spark.review.listing import Listing
from medcode_spark.review.search import Titles
from medcode_spark.review.worklist import disagreements

Decision = Literal["accept", "reject", "add", "undo"]
REVIEWED_TABLES = ("notes", "encounters", "billed_codes", "results")
_WRITING = threading.Lock()


class Desk:
    def __init__(self, tables: Tables, reviewer: str, only: str | None = None) -> None:
        """For all encounters, or `only` one."""
        self.tables, self.reviewer, snapshot = tables, reviewer, tables.snapshot(REVIEWED_TABLES)
        if only is not None:
            snapshot = Snapshot(tables, snapshot.versions, encounter_id=only)
        self._notes, self._results = snapshot["notes"], snapshot["results"]
        self._manifests = manifests_of(tables.lakehouse, snapshot["coded_encounters"])
        self._labels = {digest: frozenset(own.labels) for digest, own in self._manifests.items()}
        self.listing = Listing(disagreements(snapshot, self._manifests, snapshot["reviewed_codes"].limit(0)))
        described = (zip(own.labels, own.descriptions, strict=True) for own in self._manifests.values())
        stored = {Code(system, code): title for system, code, title in snapshot["code_titles"].collect()}
        self.titles = Titles({code: title for pairs in described for code, title in pairs} | stored)
        self._decisions: dict[str, dict[Code, dict[str, str]]] = defaultdict(dict)
        for row in snapshot["reviewed_codes"].collect():
            self._decisions[row.encounter_id][Code(row.system, row.code)] = _verdict(row.decision, row.reviewer)
        for encounter_id in self._decisions:
            self._settle(encounter_id)

    def chart(self, encounter_id: str) -> dict[str, Any]:
        """The encounter's row of the worklist, with its `notes` and its `codes`, best first."""
        row, own = self.listing.row(encounter_id), F.col("encounter_id") == encounter_id
        notes = self._notes.where(own & (F.col("bucket") == bucket_of(F.lit(encounter_id))))
        result = self._results.where(own & (F.col("run_id") == row["run_id"]))
        queries = (
            notes.select("note_id", "category", F.col("written_at").cast("string"), "text"),
            result.select(F.to_json(F.struct("suggestions", "flags"))),
        )
        with ThreadPoolExecutor() as pool:
            texts, results = pool.map(lambda query: query.collect(), queries)
        in_order = sorted(texts, key=lambda note: (note.written_at or "", len(note.note_id), note.note_id))
        codes = self._codes(row, json.loads(results[0][0]) if results else {})
        return row | {"notes": [note.asDict() for note in in_order], "codes": codes}

    def systems(self, encounter_id: str) -> set[str]:
        """Those that a code may be added from: the bill's, or else the model's."""
        row = self.listing.row(encounter_id)
        manifest = self._manifests.get(row["model_digest"])
        used = [code.system for code in _parsed(row["billed"])] or (manifest.systems if manifest else DEFAULT_SYSTEMS)
        return {member for system in used for member in revision_of(system)}

    def decide(self, encounter_id: str, code: Code, decision: Decision, score: float | None = None) -> dict[str, str]:
        """Appends it, with the result that was shown. `score` is the code's in that result."""
        row = self.listing.row(encounter_id)
        if code not in self.titles and code not in {*_parsed(row["billed"]), *self._decisions[encounter_id]}:
            raise MedcodeError(f"{code.code} is not a known {code.system} code.")
        seen = {name: row[name] for name in ("encounter_id", "patient_id", "run_id", "model_digest", "input_hash")}
        verdict = _verdict(decision, self.reviewer)
        with _WRITING:
            now = datetime.now(UTC)
            self.tables.append_row("decisions", seen | code._asdict() | verdict | {"decided_at": now, "score": score})
            self._decisions[encounter_id][code] = verdict
            if decision == "undo":
                del self._decisions[encounter_id][code]
            self._settle(encounter_id)
        return verdict

    def decisions(self, encounter_id: str) -> dict[Code, dict[str, str]]:
        return dict(self._decisions.get(encounter_id, {}))

    def _settle(self, encounter_id: str) -> None:
        self.listing.settle(encounter_id, list(map(" ".join, self._decisions[encounter_id])))

    def _codes(self, row: dict[str, Any], result: dict[str, Any]) -> list[dict[str, Any]]:
        suggested = {Code(one["system"], one["code"]): one for one in result.get("suggestions", ())}
        billed, doubtful, decided = (
            _parsed(row["billed"]),
            _parsed(row["little_support"]),
            self.decisions(row["encounter_id"]),
        )
        flags, labels = defaultdict(list), self._labels.get(row["model_digest"])
        for one in result.get("flags", ()):
            flags[one["system"], one["code"]].append(one["flag"])
        return [
            {
                **code._asdict(),
                "title": self.titles[code],
                "score": suggested[code]["score"] if code in suggested else None,
                "assigned": code in suggested and suggested[code]["assigned"],
                "billed": code in billed,
                "little_support": code in doubtful,
                "model_lacks_it": labels is not None and code not in labels,
                "flags": flags[code],
                "evidence": json.loads(suggested[code]["evidence"]) if code in suggested and not row["stale"] else [],
                **decided.get(code, {"decision": None, "reviewer": None}),
            }
            for code in dict.fromkeys([*suggested, *billed, *decided])
        ]


def _parsed(keys: Iterable[str]) -> list[Code]:
    return [Code(*key.rsplit(" ", 1)) for key in keys]


def _verdict(decision: str, reviewer: str) -> dict[str, str]:
    return {"decision": decision, "reviewer": reviewer}
