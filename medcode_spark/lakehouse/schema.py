"""The tables and views. A new column in a released table needs a new `FORMAT_VERSION`, which adds it to old ones."""

from dataclasses import dataclass
from datetime import date

from pyspark.sql import Column
from pyspark.sql import functions as F

BUCKETS = 1024
STATUSES = ("coded", "no_text", "too_long", "unreadable", "failed")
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
# What the coding guidelines ruled: a code's place on the claim, and the reason for a change.
RULINGS_TYPE = "array<struct<system: string, code: string, rank: int, reason: string>>"
EVIDENCE_TYPE = "array<struct<note_id: string, spans: array<array<int>>>>"


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    columns: str
    keys: tuple[str, ...] = ()
    statistics: str
    """Delta copies these columns' values into its log, where they outlive a delete: no text, no ids."""
    optional: bool = False
    """Created when it gets its first row, and read as empty until then."""


TABLES = {
    "notes": TableSchema(
        columns="note_id string, encounter_id string, patient_id string, category string, "
        "written_at timestamp_ntz, text string, text_hash string, text_length int, bucket int, "
        "source string, updated_at timestamp_ntz",
        keys=("note_id",),
        statistics="bucket",
    ),
    "encounters": TableSchema(
        columns="encounter_id string, patient_id string, started_at timestamp_ntz, ended_at timestamp_ntz, "
        "split string, source string, encounter_class string, service string, payer string, discharge_status string",
        keys=("encounter_id",),
        statistics="split",
    ),
    "patients": TableSchema(
        columns="patient_id string, sex string, born_at timestamp_ntz, died_at timestamp_ntz, source string",
        keys=("patient_id",),
        statistics="sex",
    ),
    "billed_codes": TableSchema(
        columns="encounter_id string, system string, code string, rank int, poa string, source string, "
        "other_sources array<string>",
        keys=("encounter_id", "system", "code"),
        statistics="system",
    ),
    "mentions": TableSchema(
        columns="note_id string, system string, code string, spans array<array<int>>, text_hash string",
        keys=("note_id", "system", "code", "spans"),
        statistics="system",
    ),
    "code_titles": TableSchema(
        columns="system string, code string, title string", keys=("system", "code"), statistics="system"
    ),
    "subsets": TableSchema(
        columns="encounter_id string, subset string, split string",
        keys=("encounter_id", "subset"),
        statistics="subset",
        optional=True,
    ),
    "results": TableSchema(
        columns="encounter_id string, patient_id string, status string, error string, input_hash string, "
        "model_digest string, run_id string, revision int, coded_at timestamp, threshold float, "
        f"score_floor float, bucket int, suggestions {SUGGESTIONS_TYPE}, flags {FLAGS_TYPE}, "
        f"words int, unknown_words int, facts_hash string, rulings {RULINGS_TYPE}",
        statistics="bucket,run_id",
    ),
    "run_log": TableSchema(
        columns="run_id string, model string, model_digest string, status string, error string, started_at timestamp, "
        "seconds double, encounters long, unchanged long, outside_range long, pending long, "
        f"{', '.join(f'{status} long' for status in STATUSES)}, unknown_share double, training_unknown_share double, "
        "codes_an_encounter double, training_codes_an_encounter double, drift array<string>",
        statistics="run_id",
        optional=True,
    ),
    "training_patients": TableSchema(
        columns="model_digest string, patient_id string", statistics="model_digest", optional=True
    ),
    "merges": TableSchema(
        columns="former_id string, patient_id string, source string",
        keys=("former_id",),
        statistics="source",
        optional=True,
    ),
    # `record` is a hash of an id, and `version` of the content that it once had.
    "superseded": TableSchema(
        columns="source string, kind string, record long, version long, encounter_id string, patient_id string, "
        "updated_at timestamp_ntz",
        statistics="kind",
        optional=True,
    ),
    "erased": TableSchema(
        columns="digest string, erased_at timestamp, source string", statistics="erased_at", optional=True
    ),
    "decisions": TableSchema(
        columns="encounter_id string, patient_id string, system string, code string, decision string, reviewer string, "
        "decided_at timestamp, run_id string, model_digest string, input_hash string, score float",
        statistics="decided_at",
        optional=True,
    ),
    "cohorts": TableSchema(
        columns="cohort_id string, name string, version int, created_at timestamp, definition string, model string, "
        "model_digest string, table_versions string, summary string",
        statistics="name",
        optional=True,
    ),
    "cohort_members": TableSchema(
        columns="cohort_id string, patient_id string, encounter_id string, index_date date, last_date date, "
        "encounter_ids array<string>, predicted boolean, unchecked_encounters int, reason string",
        statistics="cohort_id",
        optional=True,
    ),
}

# `results` is append-only. Two runs at once write the same revision, and the later start wins.
CURRENT_RESULTS = """
SELECT encounter_id, patient_id, status, error, input_hash, model_digest, run_id, revision, coded_at,
       threshold, score_floor, facts_hash
FROM (SELECT *, row_number() OVER (PARTITION BY encounter_id ORDER BY revision DESC, coded_at DESC, run_id) AS age
      FROM {results})
WHERE age = 1"""

VIEWS = {
    "coded_encounters": CURRENT_RESULTS,
    "suggestions": f"""
SELECT encounter_id, patient_id, system, code, title AS description, score, assigned,
       from_json(evidence, '{EVIDENCE_TYPE}') AS evidence, model_digest, run_id,
       coalesce(filter(flags, one -> one.system = system AND one.code = code).flag, array()) AS flags,
       get(filter(rulings, one -> one.system = system AND one.code = code), 0).rank AS rank,
       get(filter(rulings, one -> one.system = system AND one.code = code), 0).reason AS reason
FROM (SELECT encounter_id, patient_id, model_digest, run_id, flags, rulings, inline(suggestions)
      FROM {{results}} LEFT SEMI JOIN ({CURRENT_RESULTS}) USING (encounter_id, run_id))
LEFT JOIN {{code_titles}} USING (system, code)""",
    # A run that did not end is counted from what it stored.
    "runs": f"""
SELECT run_id, started_at, model, model_digest, status, error, seconds, encounters, unchanged, outside_range,
       pending - coalesce(stored, 0) AS pending,
       {", ".join(f"coalesce(stored_{status}, {status}) AS {status}" for status in STATUSES)},
       IF(status IN ('unfinished', 'error'), NULL, coded / nullif(seconds, 0)) AS encounters_a_second,
       unknown_share, training_unknown_share, codes_an_encounter, training_codes_an_encounter, drift
FROM (SELECT *, row_number() OVER (PARTITION BY run_id ORDER BY status = 'unfinished') AS age FROM {{run_log}})
LEFT JOIN (SELECT run_id AS stored_by, count(*) AS stored,
           {", ".join(f"count_if(status = '{status}') AS stored_{status}" for status in STATUSES)}
           FROM {{results}} GROUP BY run_id) ON stored_by = run_id AND status IN ('unfinished', 'error')
WHERE age = 1""",
    # An undo takes back only that reviewer's own decision.
    "reviewed_codes": """
SELECT encounter_id, patient_id, system, code, decision, reviewer, decided_at, run_id, model_digest, input_hash, score
FROM (SELECT *, row_number() OVER (PARTITION BY encounter_id, system, code ORDER BY decided_at DESC, reviewer) AS age
      FROM (SELECT *, row_number() OVER (PARTITION BY encounter_id, system, code, reviewer ORDER BY decided_at DESC)
                   AS own_age FROM {decisions})
      WHERE own_age = 1 AND decision != 'undo')
WHERE age = 1""",
}


def record_hash(kind: Column, *ids: Column) -> Column:
    """Names a note, an encounter or a bill in `superseded`."""
    return F.xxhash64(kind, *ids)


def between_days(day: Column, first: date, last: date) -> Column:
    """Both ends count. They are passed as text, because Spark cannot take Python's earliest date."""
    return day.between(*(F.lit(end.isoformat()).cast("date") for end in (first, last)))


def bucket_of(encounter_id: Column) -> Column:
    """Files are sorted by bucket, so that one part of a backfill reads one part of the notes."""
    return F.pmod(F.xxhash64(encounter_id), F.lit(BUCKETS)).cast("int")
