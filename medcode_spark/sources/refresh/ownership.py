"""Keeps one source from overwriting another's notes, or taking over its stays."""

from pyspark.sql import Column, Row
from pyspark.sql import functions as F

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import located

KEEP_IDS_APART = "Keep the sources' ids apart with `id_prefix` in the mapping, or with --id-prefix."
_UNNAMED_MAPPING = "table"
# Two hospitals that did not name their exports get the same one of these.
_DEFAULT_NAMES = (_UNNAMED_MAPPING, "omop", "fhir")


def standing(source: str) -> Column:
    """How a row of `find_changes` bears on what another source stored.

    `own`: it does not. `ignored`: it repeats the other's record, or retracts an id that is not its own. `amends`: an
    unnamed mapping amends the other's note. `conflict`: it would overwrite the other's. `suspect`: it replaces a note
    so wholly that an id may have been used twice, by sources that cannot be told apart.
    """
    same_text, same_stay, same_patient = (
        F.expr(f"sent.{field} <=> stored.{field}") for field in ("text_hash", "encounter_id", "patient_id")
    )
    retraction, unknown = F.col("sent.version").isNull(), F.col("stored.source").isNull()
    other_stay = F.expr("sent.encounter_id != stored.encounter_id")
    contradicts = F.expr("coalesce(sent.category != stored.category OR sent.written_at != stored.written_at, false)")
    unrelated = ~same_text & ~same_patient & (~same_stay | F.col("sent.encounter_id").isNull())
    foreign_note = (
        F.when(retraction | (same_text & same_stay & same_patient), "ignored")
        .when(F.lit(source == _UNNAMED_MAPPING) & same_stay & same_patient & ~contradicts, "amends")
        .otherwise("conflict")
    )
    foreign_stay = F.when(same_patient, "ignored").otherwise("conflict")
    return (
        F.when(F.expr("sent IS NULL OR stored IS NULL OR kind = 'bill'"), "own")
        .when(F.col("stored.source") != source, F.when(F.col("kind") == "note", foreign_note).otherwise(foreign_stay))
        .when(F.col("kind") == "encounter", "own")
        .when(retraction, F.when(unknown & other_stay, "ignored").otherwise("own"))
        .when(unrelated & (unknown | F.lit(source in _DEFAULT_NAMES)), "suspect")
        .otherwise("own")
    )


def conflict_error(conflict: Row) -> InputError:
    """For a row with `kind`, `file`, `line` and the stored record's `source`."""
    place = located(conflict.file, conflict.line)
    if conflict.kind == "encounter":
        return InputError(
            f"{place}: the source {conflict.source} has that encounter's id for another patient. {KEEP_IDS_APART} "
            f"If the patient's id has changed, ingest {conflict.source} first, or map `merges`."
        )
    return InputError(f"{place}: the source {conflict.source} has that note's id for another note. {KEEP_IDS_APART}")


def suspect_error(suspect: Row) -> InputError:
    return InputError(
        f"{located(suspect.file, suspect.line)}: a stored note with that id has another patient and another text. "
        "If this is a second source, give it a `name` and an `id_prefix`. To replace the note, add --allow-removals."
    )
