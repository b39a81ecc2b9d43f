"""The tables and views. A change to a released table needs a new format version and a migration."""

from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F

BUCKETS = 1024
# Evidence is stored as JSON and parsed by the view: most queries never read it, and nested, it triples a write.
SUGGESTION_FIELDS = {
    "system": "string",
    "code": "string",
    "score": "float",
    "assigned": "boolean",
    "evidence": "string",
}
SUGGESTIONS_TYPE = f"array<struct<{', '.join(f'{name}: {kind}' for name, kind in SUGGESTION_FIELDS.items())}>>"
# Few suggestions have a flag, so flags are listed beside them and not in each.
FLAGS_TYPE = "array<struct<system: string, code: string, flag: string>>"
EVIDENCE_TYPE = "array<struct<note_id: string, spans: array<array<int>>>>"


@dataclass(frozen=True, kw_only=True)
class Table:
    columns: str
    keys: tuple[str, ...] = ()
    statistics: str
    """Delta copies these columns' values into its log, where they outlive a delete: no text, no ids."""
    optional: bool = False
    """Created when it gets its first row, and read as empty until then."""


TABLES = {
    "notes": Table(
        columns="note_id string, encounter_id string, patient_id string, category string, "
        "written_at timestamp_ntz, text string, text_hash string, text_length int, bucket int",
        keys=("note_id",),
        statistics="bucket",
    ),
    "encounters": Table(
        columns="encounter_id string, patient_id string, started_at timestamp_ntz, ended_at timestamp_ntz, "
        "split string, source string",
        keys=("encounter_id",),
        statistics="split",
    ),
    "patients": Table(
        columns="patient_id string, sex string, born_at timestamp_ntz, died_at timestamp_ntz",
        keys=("patient_id",),
        statistics="sex",
    ),
    "billed_codes": Table(
        columns="encounter_id string, system string, code string, rank int",
        keys=("encounter_id", "system", "code"),
        statistics="system",
    ),
    "mentions": Table(
        columns="note_id string, system string, code string, spans array<array<int>>, text_hash string",
        keys=("note_id", "system", "code", "spans"),
        statistics="system",
    ),
    "code_titles": Table(
        columns="system string, code string, title string", keys=("system", "code"), statistics="system"
    ),
    "subsets": Table(
        columns="encounter_id string, subset string, split string",
        keys=("encounter_id", "subset"),
        statistics="subset",
        optional=True,
    ),
    "results": Table(
        columns="encounter_id string, patient_id string, status string, error string, input_hash string, "
        "model_digest string, run_id string, revision int, coded_at timestamp, threshold float, "
        f"score_floor float, bucket int, suggestions {SUGGESTIONS_TYPE}, flags {FLAGS_TYPE}",
        statistics="bucket,run_id",
    ),
}

# `results` is append-only. Two runs at once write the same revision, and the later start wins.
CURRENT_RESULTS = """
SELECT encounter_id, patient_id, status, error, input_hash, model_digest, run_id, revision, coded_at,
       threshold, score_floor
FROM (SELECT *, row_number() OVER (PARTITION BY encounter_id ORDER BY revision DESC, coded_at DESC, run_id) AS age
      FROM {results})
WHERE age = 1"""

VIEWS = {
    "coded_encounters": CURRENT_RESULTS,
    "suggestions": f"""
SELECT encounter_id, patient_id, system, code, title AS description, score, assigned,
       from_json(evidence, '{EVIDENCE_TYPE}') AS evidence, model_digest, run_id,
       coalesce(filter(flags, one -> one.system = system AND one.code = code).flag, array()) AS flags
FROM (SELECT encounter_id, patient_id, model_digest, run_id, flags, inline(suggestions)
      FROM {{results}} LEFT SEMI JOIN ({CURRENT_RESULTS}) USING (encounter_id, run_id))
LEFT JOIN {{code_titles}} USING (system, code)""",
}

# The columns that each format version added. An older lakehouse reads them as null until it is upgraded.
ADDED_COLUMNS = {2: ("results", "flags", FLAGS_TYPE)}


def bucket_of(encounter_id: Column) -> Column:
    """Files are sorted by bucket, so that one part of a backfill reads one part of the notes."""
    return F.pmod(F.xxhash64(encounter_id), F.lit(BUCKETS)).cast("int")
