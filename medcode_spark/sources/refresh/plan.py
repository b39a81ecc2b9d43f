"""Decides which of an export's changes are made, which are held back, and whether it is refused."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from medcode_spark.sources.refresh.ownership import conflict_error, standing, suspect_error
from medcode_spark.sources.refresh.records import TABLES_BY_KIND
from medcode_spark.sources.refresh.removals import refuse_removals
from medcode_spark.sources.refresh.replays import ExportHistory, ExportStamp, Signs
from medcode_spark.sources.staging import Export

# What is true of a row of `find_changes`. Each may use those above it.
_TRAITS = {
    "lacking": "sent IS NULL",
    "differs": "NOT sent.version <=> stored.version",
    "replaces": "stored IS NOT NULL AND differs",
    "emptied": "sent.blank AND NOT stored.blank",
    "stale": "sent.updated_at < IF(stored IS NULL, past.updated_at, stored.updated_at)",
    "later": "sent.updated_at > IF(stored IS NULL, past.updated_at, stored.updated_at)",
    "restores": "stored IS NULL AND past IS NOT NULL AND differs",
    # A note that was retracted before it was ever loaded has no past version. To withdraw a code is no going back.
    "seen": "(array_contains(past.versions, sent.version) AND NOT sent.withdraws <=> true) "
    "OR (restores AND size(past.versions) = 0)",
    "reverts": "stale OR (differs AND (seen OR restores) AND NOT later)",
    "is_new": "later OR (differs AND NOT lacking AND NOT seen AND NOT stale)",
    "retracts_nothing": "kind = 'note' AND stored IS NULL AND NOT differs",
    "first_retraction": "retracts_nothing AND (past IS NULL OR later)",
}
# The standings of changes that are never made.
_LEFT_ALONE = ("ignored", "blank")
_BROADCAST_RECORDS = 200_000


@dataclass(frozen=True, kw_only=True)
class Consent:
    """What the user allows one ingest to do."""

    older: bool = False
    removals: bool = False


@dataclass(frozen=True)
class Plan:
    changes: DataFrame | None = None
    """The rows of `with_traits`, and whether each is `held` back."""
    older_because: str | None = None
    held_back: int = 0
    kept_despite_blanks: int = 0
    made: Mapping[str, int] | None = None
    """For each kind of record, how many changes are made. None if the lakehouse is new, so that all of them are."""
    amends_others: bool = False
    moves_stays: bool = False
    supersedes: bool = False

    def touches(self, kind: str) -> bool:
        return self.made is None or self.made[kind] > 0

    def records(self, kind: str, keys: list[str]) -> DataFrame | None:
        """Those that are added, changed or removed, with their id and system as `keys`. None stands for all."""
        if self.changes is None or self.made is None:
            return None
        rows = self.changes.where((F.col("kind") == kind) & _is_made()).withColumnRenamed("id", keys[0]).select(keys)
        return F.broadcast(rows) if self.made[kind] <= _BROADCAST_RECORDS else rows


def with_traits(changes: DataFrame, export: Export, consent: Consent) -> DataFrame:
    """Adds `_TRAITS` and `standing`. That is `blank` where a missing value would wipe a stored text or bill."""
    for name, condition in _TRAITS.items():
        changes = changes.withColumn(name, F.expr(f"coalesce({condition}, false)"))
    towards_others = standing(export.source.name)
    wipes = F.expr("emptied AND (kind = 'note' OR sent.null_word)") & F.lit(not consent.removals)
    blank_files = [*export.files_without_text, *export.files_without_codes]
    return changes.withColumns(
        {
            "standing": F.when(wipes & towards_others.isin("own", "amends"), "blank").otherwise(towards_others),
            "by_blank_file": F.col("emptied") & F.col("sent.file").isin(blank_files),
            "held": F.col("stale") & F.lit(not consent.older),
        }
    )


def make_plan(
    changes: DataFrame, export: Export, history: ExportHistory, consent: Consent, read: Callable[[str], DataFrame]
) -> Plan:
    """Raises if the export would overwrite another source's records, or remove much without consent."""
    groups = _grouped(changes)
    for group in groups:
        if group.standing == "conflict":
            raise conflict_error(group.first)
    older_because = None if consent.older else history.why_older(ExportStamp.of(export), _signs(groups))
    if older_because:
        changes = changes.withColumn("held", _held_in_older_export(history.complete_tables()))
        groups = _grouped(changes)
    due = [group for group in groups if group.standing != "ignored" and not group.held]
    if not consent.removals:
        for group in due:
            if group.standing == "suspect":
                raise suspect_error(group.first)
        refuse_removals(due, export.source.name, read)
    return Plan(
        changes,
        older_because,
        held_back=sum(group.records for group in groups if group.held and group.standing != "ignored"),
        kept_despite_blanks=sum(group.records for group in due if group.standing == "blank"),
        made={
            kind: sum(
                group.records
                for group in due
                if group.kind == kind and group.standing != "blank" and not group.retracts_nothing
            )
            for kind in TABLES_BY_KIND
        },
        amends_others=any(group.standing == "amends" for group in due),
        moves_stays=any(group.kind == "encounter" and group.replaces for group in groups),
        supersedes=any(group.supersedes for group in groups),
    )


def superseded_versions(changes: DataFrame, source: str) -> DataFrame:
    """Rows for the table `superseded`."""
    side = F.when(F.col("held"), F.col("sent")).otherwise(F.col("stored"))
    return changes.where(_supersedes()).select(
        F.lit(source).alias("source"),
        "kind",
        "record",
        *(side[field].alias(field) for field in ("version", "encounter_id", "patient_id")),
        F.expr("greatest(stored.updated_at, IF(sent.version IS NULL, sent.updated_at, NULL))").alias("updated_at"),
    )


def _is_made() -> Column:
    return ~F.col("held") & ~F.col("standing").isin(*_LEFT_ALONE)


def _supersedes() -> Column:
    """A change replaces or retracts something, or an older export shows a stay's former patient."""
    former_patient = F.expr("held AND kind = 'encounter' AND replaces AND NOT seen")
    return former_patient | (_is_made() & F.expr("replaces OR first_retraction"))


def _held_in_older_export(complete_tables: frozenset[str]) -> Column:
    """It may add only what was never there, and not even that if a newer export was complete."""
    complete_kinds = [kind for kind, table in TABLES_BY_KIND.items() if table in complete_tables]
    known_to_be_gone = F.col("restores") | (F.col("kind").isin(complete_kinds) & F.col("differs"))
    return (F.col("stored").isNotNull() | known_to_be_gone) & ~F.col("later")


def _signs(groups: list[Row]) -> Signs:
    counted = [group for group in groups if group.standing not in _LEFT_ALONE]
    return Signs(
        reverting=sum(group.records for group in counted if group.reverts),
        new=sum(group.records for group in counted if group.is_new),
        replacing=sum(group.records for group in counted if group.replaces and not group.later),
    )


def _grouped(changes: DataFrame) -> list[Row]:
    """The number of `records` with each combination of traits, and the `first` of them."""
    groups = changes.groupBy("kind", "standing", "held", "by_blank_file", _supersedes().alias("supersedes"), *_TRAITS)
    first = F.min(F.struct("kind", "sent.file", "sent.line", "stored.source")).alias("first")
    return sorted(groups.agg(F.count("*").alias("records"), first).collect(), key=lambda group: group.kind)
