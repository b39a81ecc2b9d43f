"""The steps of an ingest. Every check comes before the first commit, so a refused export changes nothing."""

from collections import Counter
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from medcode_spark.lakehouse.reconcile import OUTCOMES, apply_update
from medcode_spark.lakehouse.small_jobs import tuned_for_size
from medcode_spark.lakehouse.tables import Tables, materialised
from medcode_spark.progress import log
from medcode_spark.sources.periods import Periods
from medcode_spark.sources.refresh.changes import find_changes
from medcode_spark.sources.refresh.erased import Screened, remember_erased, screen_erased
from medcode_spark.sources.refresh.partial_bills import with_stored_codes
from medcode_spark.sources.refresh.patient_ids import (
    Merges,
    refile_moved_stays,
    with_patients_of_stays,
    without_former_ids,
)
from medcode_spark.sources.refresh.plan import Consent, Plan, make_plan, superseded_versions, with_traits
from medcode_spark.sources.refresh.replays import ExportHistory, ExportStamp
from medcode_spark.sources.refresh.updates import table_updates
from medcode_spark.sources.rows import Source
from medcode_spark.sources.screening import count_oddities, refuse_spoilt_columns
from medcode_spark.sources.staging import Export, account_for_rows, stage
from medcode_spark.storage import Location

_REPORTED_TABLES = ("patients", "encounters", "code_titles", "billed_codes", "mentions", "notes")


@dataclass(frozen=True, kw_only=True)
class IngestSummary:
    source: str
    files: dict[str, dict[str, int]]
    """For each file, its `rows`, and how many of them were `loaded` or set aside for each reason."""
    tables: dict[str, dict[str, int]]
    """For each table, how many rows were `added`, `updated`, `unchanged` and `removed`."""
    notes_without_encounter: int
    notes_without_text: int
    encounters_with_rows_of_another_patient: int
    held_back: int
    """The notes, encounters and bills that were left as they are, because the export's version is older."""
    kept_despite_blanks: int
    """The stored notes and bills that were left as they are, because the export has no text, or NULL for a code."""
    older_because: str | None
    """Why the whole export was taken for an older one, if it was."""
    linked_to_erased: list[str]
    """Stored patients to whom the source now gives an erased patient's stay or id."""


def load(tables: Tables, source: Source, consent: Consent, folder: Location) -> IngestSummary:
    """`folder` takes the working files."""
    log.info("Reading %d files", len(source.files))
    staged = stage(tables.spark, source, folder)
    with tuned_for_size(tables, folder.fs.du(folder.uri)):
        return _load_staged(staged, tables, source, consent, folder)


def _load_staged(
    staged: DataFrame, tables: Tables, source: Source, consent: Consent, folder: Location
) -> IngestSummary:
    place, is_new = tables.lakehouse, not tables.lakehouse.exists()
    screened = screen_erased(staged, tables, source.name, folder) if tables.has("erased") else Screened(staged, [], [])
    export = account_for_rows(screened.rows, source)
    export = replace(export, rows=export.rows.where("kind != 'erased'"))
    if source.mapped:
        refuse_spoilt_columns(export.rows)

    merges = Merges.of(tables, export, folder)
    export = merges.applied_to_export(export)
    has_moved_stays = tables.has("superseded") and not tables.read("superseded").where("kind = 'encounter'").isEmpty()
    if has_moved_stays:
        export = without_former_ids(export, merges, folder)
    oddities = count_oddities(export.rows)
    tables.create()
    if source.notes_lack_patients:
        export = with_patients_of_stays(export, merges.read("encounters"))
    if source.partial_bills and export.has("code", "no_code") and not is_new:
        export = with_stored_codes(export, tables.read("billed_codes"), folder)

    history = ExportHistory.read(place, source.name)
    plan = _plan(export, merges, history, consent, folder, is_new=is_new)

    # What an ingest remembers is stored first, so that it holds even if the ingest is killed.
    if not plan.older_because:
        history.add(ExportStamp.of(export))
    if export.has("erased"):
        remember_erased(tables, screened, source.name)
    if plan.changes is not None and plan.supersedes:
        tables.append("superseded", superseded_versions(plan.changes, source.name).coalesce(1))
    merges.store(export)
    counts = _update_tables(tables, export, plan)
    if has_moved_stays or plan.moves_stays:
        refile_moved_stays(tables)
    return IngestSummary(
        source=source.name,
        files=export.files,
        tables=counts,
        held_back=plan.held_back,
        kept_despite_blanks=plan.kept_despite_blanks,
        older_because=plan.older_because,
        linked_to_erased=screened.stored_ids,
        **oddities,
    )


def _plan(
    export: Export, merges: Merges, history: ExportHistory, consent: Consent, folder: Location, *, is_new: bool
) -> Plan:
    """Nothing can differ from a new lakehouse, but its first export's retractions must be remembered."""
    if is_new and not export.has("marked_as_error"):
        return Plan()
    compared = export
    if is_new:
        retractions = Counter(marked_as_error=export.records["marked_as_error"])
        compared = replace(export, rows=export.of_kind("marked_as_error"), records=retractions)
    changes = materialised(with_traits(find_changes(compared, merges.read), export, consent), folder / "changes")
    if is_new:
        return Plan(changes, supersedes=True)
    return make_plan(changes, export, history, consent, merges.read)


def _update_tables(tables: Tables, export: Export, plan: Plan) -> dict[str, dict[str, int]]:
    counts = {table: dict.fromkeys(OUTCOMES, 0) for table in _REPORTED_TABLES}
    for update in table_updates(export, plan, tables.read, Periods.read(tables.lakehouse.periods)):
        log.info("Updating %s", update.table)
        counts[update.table] = apply_update(tables, update)
    for table, kind in (("notes", "note"), ("billed_codes", "code")):  # their updates saw only what changes
        counts[table]["unchanged"] = max(0, export.records[kind] - counts[table]["added"] - counts[table]["updated"])
    return counts
