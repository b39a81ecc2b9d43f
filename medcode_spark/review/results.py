"""The notes, results and bills under review, pinned so that the notes and the offsets into them agree."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from pyspark.sql import Row
from pyspark.sql import functions as F

from medcode_spark.codes.systems import DEFAULT_SYSTEMS, DIAGNOSIS_SYSTEMS, revision_of
from medcode_spark.inference.encounter_codes import suggested_codes, suggestible
from medcode_spark.inference.stored import manifests_of, todays_inputs
from medcode_spark.lakehouse.schema import bucket_of
from medcode_spark.lakehouse.tables import Snapshot, Tables
from medcode_spark.records import Code
from medcode_spark.review.listing import Listing
from medcode_spark.review.records import Decision, Passage, ShownCode, ShownEncounter, ShownNote, WorklistRow
from medcode_spark.review.search import Titles
from medcode_spark.review.worklist import LITTLE_SUPPORT, disagreements

REVIEWED_TABLES = ("notes", "encounters", "billed_codes", "results")


class PinnedResults:
    def __init__(self, tables: Tables, only: str | None = None) -> None:
        """For all encounters, or `only` the one with this id."""
        self._snapshot = snapshot = replace(tables.snapshot(REVIEWED_TABLES), encounter_id=only)
        self._notes, self._results = snapshot["notes"], snapshot["results"]
        self._manifests = manifests_of(tables.lakehouse, snapshot["coded_encounters"])
        # The listing applies decisions itself, as they are made and undone.
        self.listing = Listing.collect(disagreements(snapshot, self._manifests, snapshot["reviewed_codes"].limit(0)))
        titles: dict[Code, str | None] = {}
        for manifest in self._manifests.values():
            titles.update(zip(manifest.labels, manifest.descriptions, strict=True))
        titles |= {Code(row.system, row.code): row.title for row in snapshot["code_titles"].collect()}
        uses = snapshot["billed_codes"].groupBy("system", "code").count().collect()
        self.titles = Titles(titles, {Code(system, code): count for system, code, count in uses})

    def encounter(self, encounter_id: str, decisions: list[Decision]) -> ShownEncounter:
        """The encounter's notes, and every code that is suggested, billed or among these decisions."""
        row, chosen = self.listing.row(encounter_id), F.col("encounter_id") == encounter_id
        notes = self._notes.where(chosen & (F.col("bucket") == bucket_of(F.lit(encounter_id))))
        queries = (
            notes.select("note_id", "category", F.col("written_at").cast("string"), "text"),
            suggested_codes(self._results.where(chosen & (F.col("run_id") == row.run_id)), evidence=True),
        )
        with ThreadPoolExecutor() as pool:
            texts, suggestions = pool.map(lambda query: query.collect(), queries)
        in_order = sorted(texts, key=lambda note: (note.written_at or "", len(note.note_id), note.note_id))
        coded_hash = None if row.stale else row.input_hash
        return ShownEncounter(
            row=row,
            input_hash=coded_hash or self._input_hash(self._snapshot, row) or "",
            notes=[ShownNote(**note.asDict()) for note in in_order],
            codes=self._codes(row, suggestions, decisions),
            decisions=decisions,
        )

    def todays_hash(self, encounter_id: str) -> str | None:
        """The encounter's input hash in the lakehouse now, or None if the encounter is gone."""
        return self._input_hash(Snapshot(self._snapshot.tables, {}), self.listing.row(encounter_id))

    def systems(self, encounter_id: str) -> set[str]:
        """The systems that a code may be added from: the bill's, or else the model's."""
        row = self.listing.row(encounter_id)
        used = [code.system for code in row.billed_codes] or self._model_systems(row)
        return {member for system in used for member in revision_of(system)}

    def _model_systems(self, row: WorklistRow) -> Sequence[str]:
        manifest = self._manifests.get(row.model_digest or "")
        return manifest.systems if manifest else DEFAULT_SYSTEMS

    def _input_hash(self, snapshot: Snapshot, row: WorklistRow) -> str | None:
        inputs = todays_inputs(replace(snapshot, encounter_id=row.encounter_id), self._model_systems(row))
        return next((found.input_hash for found in inputs.select("input_hash").collect()), None)

    def _codes(self, row: WorklistRow, suggestions: list[Row], decisions: list[Decision]) -> list[ShownCode]:
        shown = {Code(one.system, one.code): self._suggested(one, row) for one in sorted(suggestions, key=_claim_order)}
        for code in (*row.billed_codes, *(Code(one.system, one.code) for one in decisions)):
            shown[code] = shown.get(code) or self.titles.describe(code)
        manifest = self._manifests.get(row.model_digest or "")
        others = [code for code, one in shown.items() if one.score is None]
        lacked = set(others) - suggestible(manifest, others) if manifest and others else set()
        return [
            replace(
                one,
                billed=" ".join(code) in row.billed,
                not_billed=" ".join(code) in row.not_billed,
                little_support=" ".join(code) in row.little_support,
                model_lacks_it=code in lacked,
            )
            for code, one in shown.items()
        ]

    def _suggested(self, suggestion: Row, row: WorklistRow) -> ShownCode:
        return ShownCode(
            system=suggestion.system,
            code=suggestion.code,
            title=self.titles[Code(suggestion.system, suggestion.code)],
            score=suggestion.score,
            assigned=suggestion.assigned,
            rank=suggestion.rank,
            principal=suggestion.rank == 1 and suggestion.system in DIAGNOSIS_SYSTEMS,
            left_out=suggestion.left_out,
            reason=suggestion.reason,
            flags=suggestion.flags,
            long_shot=not suggestion.assigned and suggestion.score < min(suggestion.threshold, LITTLE_SUPPORT),
            evidence=[] if row.stale else [Passage(**passage) for passage in json.loads(suggestion.evidence)],
        )


def _claim_order(suggestion: Row) -> tuple[bool, bool, float, float]:
    """As on a claim: the assigned diagnoses by rank, and then the assigned procedures. The rest follow by score."""
    is_procedure = suggestion.assigned and suggestion.system not in DIAGNOSIS_SYSTEMS
    return not suggestion.assigned, is_procedure, suggestion.rank or float("inf"), -suggestion.score
