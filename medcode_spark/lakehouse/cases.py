"""Encounters with their codes and mentions, as Python records."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medcode_spark.lakehouse.facts import FACTS, with_facts
from medcode_spark.records import Case, Code, Encounter, Evidence, Mention, Note


def is_readable(categories: Sequence[str] | None) -> Column:
    """True for a note that has text and is of a category that the model reads."""
    has_text = F.col("text_length") > 0
    return has_text & F.lower("category").isin([name.lower() for name in categories]) if categories else has_text


def corrected(billed: DataFrame, reviewed: DataFrame) -> DataFrame:
    """The billed codes as reviewers left them. Decisions alone do not make an encounter labelled: they are partial."""
    keys = ["encounter_id", "system", "code"]
    added = reviewed.where("decision != 'reject'").join(billed, "encounter_id", "semi").join(billed, keys, "anti")
    kept = billed.join(reviewed.where("decision = 'reject'"), keys, "anti")
    return kept.unionByName(added.select(keys), allowMissingColumns=True)


def current_mentions(mentions: DataFrame, notes: DataFrame, systems: Sequence[str]) -> DataFrame:
    """With `encounter_id`, and only where the note still has the text that was annotated."""
    texts = notes.select("note_id", "text_hash", "encounter_id")
    return mentions.where(F.col("system").isin(*systems)).join(texts, ["note_id", "text_hash"])


def case_columns(encounters: DataFrame, patients: DataFrame) -> DataFrame:
    """The ids, and the facts that the guidelines need."""
    return with_facts(encounters, patients).select("encounter_id", "patient_id", *FACTS)


def with_truth(encounters: DataFrame, billed: DataFrame, mentions: DataFrame, systems: Sequence[str]) -> DataFrame:
    """Adds `codes` and `mentions`, which `as_case` reads."""
    codes = billed.where(F.col("system").isin(*systems)).groupBy("encounter_id")
    places = mentions.groupBy("encounter_id")
    return encounters.join(
        codes.agg(F.collect_list(F.array("system", "code")).alias("codes")), "encounter_id", "left"
    ).join(
        places.agg(F.collect_list(F.struct("system", "code", "note_id", "spans")).alias("mentions")),
        "encounter_id",
        "left",
    )


def as_case(row: Any) -> Case:
    """From a Spark row or a pandas one."""
    notes = tuple(map(Note, _listed(row, "note_ids"), _listed(row, "texts")))
    readable = {note.note_id for note in notes}
    mentions = (
        Mention(Code(one["system"], one["code"]), Evidence(one["note_id"], _pairs(one["spans"])))
        for one in _listed(row, "mentions")
        if one["note_id"] in readable
    )
    codes = frozenset(Code(*pair) for pair in _listed(row, "codes"))
    given = (getattr(row, name, None) for name in FACTS)
    facts: list[Any] = [None if pd.isna(fact) else fact for fact in given]
    return Case(Encounter(row.encounter_id, notes, *facts), row.patient_id, codes, tuple(sorted(mentions)))


def _listed(row: Any, column: str) -> Iterable[Any]:
    values = getattr(row, column, None)
    return () if values is None else values


def _pairs(spans: Iterable[Sequence[int]]) -> tuple[tuple[int, int], ...]:
    return tuple((int(start), int(end)) for start, end in spans)
