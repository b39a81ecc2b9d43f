"""Rows for NOTE_NLP, COHORT and COHORT_DEFINITION of the OMOP Common Data Model 5.4."""

from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from medcode_spark.cohorts.store import Cohort
from medcode_spark.errors import InputError, MedcodeError
from medcode_spark.sources.table import find_table
from medcode_spark.storage import Location

_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_MOST_CHARS, _CONTEXT_CHARS = 249, 60  # varchar(250), with room for the quote that a CSV cell may get


def note_nlp(codes: DataFrame, notes: DataFrame, concepts: DataFrame | None) -> DataFrame:
    """A row for each passage of evidence, as yet without `note_nlp_id`.

    NOTE_NLP has no row without a note, so a reviewer's code with no passage goes under the encounter's last note.
    """
    has_passages = F.expr("NOT stale AND size(evidence) > 0")
    last_notes = notes.groupBy("encounter_id").agg(F.max(F.struct("written_at", "note_id")).note_id.alias("note_id"))
    unplaced = codes.where(~has_passages & ~F.col("predicted")).join(last_notes, "encounter_id")
    placed = codes.where(has_passages).select("*", F.inline("evidence"))
    passages = placed.unionByName(unplaced, allowMissingColumns=True)
    _require_integers(passages, "note_id", "NOTE_NLP")
    rows = passages.join(notes.select("note_id", "text"), "note_id")
    known = F.broadcast(concepts) if concepts else None
    rows = rows.join(known, ["system", "code"], "left") if known else rows.selectExpr("*", "0 source", "0 standard")
    start, end = F.array_min("spans")[0], F.array_max("spans")[1]
    words = F.transform("spans", lambda span: F.col("text").substr(span[0] + 1, span[1] - span[0]))
    first = F.greatest(start - _CONTEXT_CHARS, F.lit(0))
    # A model that learnt from coders who code denied findings still assigns them.
    doubted = F.col("predicted") & F.exists("flags", lambda flag: flag.isin("negated", "family_history"))
    origin = F.when(F.col("predicted"), F.concat(F.lit("prediction, model "), "model_digest")).otherwise("review")
    modifiers = F.concat_ws(
        ";",
        F.format_string("predicted=%s;system=%s;code=%s", "predicted", "system", "code"),
        F.when(F.col("score").isNotNull(), F.format_string("score=%.4f", "score")),
        F.concat(F.lit("decision="), "decision"),
        F.expr("transform(flags, flag -> concat(flag, '=true'))"),
    )
    coded_at, nothing = F.coalesce("coded_at", F.current_timestamp()), F.lit(None)
    return rows.select(
        F.col("note_id").cast("long"),
        nothing.cast("int").alias("section_concept_id"),
        _cut(F.col("text").substr(first + 1, end + _CONTEXT_CHARS - first)).alias("snippet"),
        start.cast("string").alias("offset"),
        _cut(F.coalesce(F.array_join(words, " ... "), "code")).alias("lexical_variant"),
        F.expr("coalesce(standard, 0)").alias("note_nlp_concept_id"),
        F.expr("coalesce(source, 0)").alias("note_nlp_source_concept_id"),
        F.concat(F.lit("medcode-spark "), origin).alias("nlp_system"),
        F.to_date(coded_at).alias("nlp_date"),
        coded_at.cast("timestamp_ntz").alias("nlp_datetime"),
        F.when(doubted, "N").otherwise("Y").alias("term_exists"),
        nothing.cast("string").alias("term_temporal"),
        modifiers.alias("term_modifiers"),
    )


def numbered(rows: pa.Table, first_id: int) -> pa.Table:
    """Adds `note_nlp_id`, counting up from `first_id`."""
    return rows.add_column(0, "note_nlp_id", pa.array(range(first_id, first_id + rows.num_rows), pa.int64()))


def cohort_rows(cohorts: Sequence[Cohort], first_id: int) -> DataFrame:
    """The rows of COHORT. A subject's periods in one cohort may not overlap, so stays that do are joined."""
    for cohort in cohorts:
        _require_integers(cohort.members, "patient_id", "COHORT")
        if not cohort.members.where("index_date IS NULL").isEmpty():
            raise MedcodeError(
                f"COHORT needs dates, and members of {cohort.summary.name} have none. Give it a `period`."
            )
    members = reduce(
        lambda one, other: one.union(other),
        (cohort.members.withColumn("cohort_definition_id", F.lit(at)) for at, cohort in enumerate(cohorts, first_id)),
    ).withColumn("subject_id", F.col("patient_id").cast("long"))
    in_order = Window.partitionBy("cohort_definition_id", "subject_id").orderBy("index_date", "encounter_id")
    overlaps = F.col("index_date") <= F.max("last_date").over(in_order.rowsBetween(Window.unboundedPreceding, -1))
    return (
        members.withColumn("starts", F.when(overlaps, 0).otherwise(1))
        .withColumn("period", F.sum("starts").over(in_order))
        .groupBy("cohort_definition_id", "subject_id", "period")
        .agg(F.min("index_date").alias("cohort_start_date"), F.max("last_date").alias("cohort_end_date"))
        .drop("period")
    )


def cohort_definitions(spark: SparkSession, cohorts: Sequence[Cohort], first_id: int) -> DataFrame:
    """The rows of COHORT_DEFINITION. They say which cohorts rest on predictions, since COHORT has no column for it."""
    rows = []
    for at, cohort in enumerate(cohorts, first_id):
        summary, name = cohort.summary, f"{cohort.summary.name}/{cohort.summary.version}"
        description = "No member rests on a prediction."
        if summary.model_digest:
            name += " (predicted)"
            description = f"Members that rest on the predictions of model {summary.model_digest}: {summary.predicted}."
        rows.append((at, name, description, 0, cohort.definition, 0))
    columns = (
        "cohort_definition_id int, cohort_definition_name string, cohort_definition_description string, "
        "definition_type_concept_id int, cohort_definition_syntax string, subject_concept_id int"
    )
    return spark.createDataFrame(rows, columns).withColumn("cohort_initiation_date", F.current_date())


def read_concepts(spark: SparkSession, folder: Location, codes: DataFrame) -> DataFrame:
    """From Athena's files: each code's `source` concept and, if it maps to only one, that `standard` concept."""

    def athena(table: str, *columns: str) -> DataFrame:
        file = Location.of(find_table([folder], table, required=True) or "")
        rows = spark.read.csv(file.glob_escaped, header=True, sep="\t", quote="")
        if not set(columns) <= {name.lower() for name in rows.columns}:
            raise InputError(f"{file} is not as Athena writes it, with tabs between {', '.join(columns)}.")
        return rows

    concepts = athena("concept", "concept_id", "vocabulary_id", "concept_code").selectExpr(
        "vocabulary_id AS system", "upper(concept_code) AS code", "int(concept_id) AS source"
    )
    standard = (
        athena("concept_relationship", "concept_id_1", "concept_id_2", "relationship_id", "invalid_reason")
        .where("relationship_id = 'Maps to' AND invalid_reason IS NULL")
        .selectExpr("int(concept_id_1) AS source", "int(concept_id_2) AS standard")
    )
    used = concepts.join(F.broadcast(codes.select("system", "code").distinct()), ["system", "code"], "semi")
    mapped = used.join(standard, "source", "left").groupBy("system", "code")
    return mapped.agg(F.min("source").alias("source"), F.expr("IF(count(standard) = 1, min(standard), 0) AS standard"))


def _require_integers(rows: DataFrame, column: str, table: str) -> None:
    if not rows.where(~F.col(column).rlike(_INTEGER)).isEmpty():
        raise MedcodeError(
            f"{table} needs each {column} to be a whole number with no leading zero, and some are not. "
            "Ingest from your CDM, or use `medcode export suggestions`."
        )


def _cut(text: Column) -> Column:
    return F.substring(text, 1, _MOST_CHARS)
