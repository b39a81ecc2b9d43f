"""What an export says that each table should hold.

Each function gives the rows wanted and the part of the table that the export speaks for. Rows in that
part that are not wanted go; the rest of the table is never touched.
"""

from collections.abc import Callable
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medcode_spark.errors import InputError
from medcode_spark.lakehouse.reconcile import Update
from medcode_spark.lakehouse.schema import bucket_of
from medcode_spark.sources.periods import Periods
from medcode_spark.sources.rows import Source, located

_DEV_AND_TEST_PERCENT = 10
_ROWS_THAT_SHOW_A_PARTIAL_EXPORT = 10


def table_updates(
    staged: DataFrame, read: Callable[[str], DataFrame], source: Source, periods: Periods | None
) -> list[Update]:
    """In commit order: a note or code never appears before its encounter. Raises before any is made."""
    encounters = _encounters(staged, read("encounters"), source.name)
    if source.notes_lack_patients:
        staged = _with_patients(staged, encounters.wanted)
    if periods:
        everyone = periods.split(
            read("encounters").join(encounters.scope, "encounter_id", "anti").unionByName(encounters.wanted)
        )
        encounters = Update("encounters", everyone, scope=everyone.select("encounter_id"))
    updates = [
        _patients(staged),
        encounters,
        _titles(staged, read("code_titles")),
        _billed_codes(staged),
        _mentions(staged, read("mentions")),
        _notes(staged),
    ]
    if not (listed := staged.where("subset IS NOT NULL").select("encounter_id", "subset", "split")).isEmpty():
        updates.append(Update("subsets", listed, scope=listed.select("subset")))
    return [_completed(update, read, source.name) if update.table in source.complete else update for update in updates]


def _with_patients(staged: DataFrame, encounters: DataFrame) -> DataFrame:
    """A note without a patient could never be erased, so it is refused."""
    owners = F.broadcast(encounters.select("encounter_id", F.col("patient_id").alias("owner")))
    rows = staged.join(owners, "encounter_id", "left").withColumn("patient_id", F.coalesce("patient_id", "owner"))
    for file, line in rows.where("kind = 'note' AND patient_id IS NULL").select("file", "line").take(1):
        raise InputError(
            f"{located(file, line)}: the note has no known encounter, and so no patient. Map `patient_id`."
        )
    return rows


def _completed(update: Update, read: Callable[[str], DataFrame], source: str) -> Update:
    """Widens the scope to all that the source has ever loaded."""
    own = read("encounters").where(F.col("source") == source)
    stored = read(update.table).join(own, "encounter_id", "semi")
    if (before := stored.count()) >= _ROWS_THAT_SHOW_A_PARTIAL_EXPORT and (now := update.wanted.count()) < before / 2:
        raise InputError(
            f"The export has {now:,} rows for {update.table} and {before:,} are stored, so it cannot be complete. "
            "Export it again, or leave out `complete`."
        )
    return replace(update, scope=update.scope.union(stored.select(update.scope.columns)))


def patient_split(patient_id: Column) -> Column:
    """80% train, 10% dev, 10% test, by the id alone: no patient moves as the data grows."""
    percentile = F.conv(F.substring(F.sha2(patient_id, 256), 1, 8), 16, 10).cast("long") % 100
    return (
        F.when(percentile < _DEV_AND_TEST_PERCENT, "test")
        .when(percentile < 2 * _DEV_AND_TEST_PERCENT, "dev")
        .otherwise("train")
    )


def survey(staged: DataFrame) -> dict[str, int]:
    """Counts of what loads but deserves a look. Raises if an encounter's patient is in doubt."""
    is_note, listed = F.col("kind") == "note", F.max(F.col("kind") == "encounter")
    by_encounter = (
        staged.where("patient_id IS NOT NULL AND kind != 'patient'")
        .groupBy("encounter_id")
        .agg(
            F.count_if(is_note).alias("notes"),
            F.count_if(is_note & (F.col("text_length") == 0)).alias("empty"),
            (F.min("patient_id") != F.max("patient_id")).alias("disputed"),
            listed.alias("listed"),
            F.min(F.struct("patient_id", "file", "line")).alias("first"),
            F.max(F.struct("patient_id", "file", "line")).alias("last"),
        )
    )
    disputed = F.col("disputed") & F.col("encounter_id").isNotNull()
    counts = (
        by_encounter.agg(
            F.sum(F.when(F.col("encounter_id").isNull(), F.col("notes"))).alias("notes_without_encounter"),
            F.sum("empty").alias("notes_without_text"),
            F.count_if(disputed).alias("encounters_with_rows_of_another_patient"),
            F.min(F.when(disputed & ~F.col("listed"), F.struct("first", "last"))).alias("doubt"),
        )
        .collect()[0]
        .asDict()
    )
    if doubt := counts.pop("doubt"):
        first, last = doubt
        raise InputError(
            f"{located(first.file, first.line)} and {located(last.file, last.line)} give one encounter "
            "to two patients. Correct one of them."
        )
    return {name: count or 0 for name, count in counts.items()}


def _of_kind(staged: DataFrame, *kinds: str) -> DataFrame:
    return staged.where(F.col("kind").isin(*kinds))


def _notes(staged: DataFrame) -> Update:
    wanted = _of_kind(staged, "note").select(
        *("note_id", "encounter_id", "patient_id", "category", F.col("at").alias("written_at")),
        *("text", "text_hash", "text_length", bucket_of(F.col("encounter_id")).alias("bucket")),
    )
    return Update("notes", wanted, scope=_of_kind(staged, "note", "marked_as_error").select("note_id"))


def _patients(staged: DataFrame) -> Update:
    wanted = _of_kind(staged, "patient").selectExpr("patient_id", "sex", "at AS born_at", "until AS died_at")
    return Update("patients", wanted, scope=wanted.select("patient_id"))


def _billed_codes(staged: DataFrame) -> Update:
    wanted = _of_kind(staged, "code").groupBy("encounter_id", "system", "code").agg(F.min("rank").alias("rank"))
    systems = F.explode(F.coalesce("speaks_for", F.array("system"))).alias("system")
    scope = _of_kind(staged, "code", "no_code", "other_system").select("encounter_id", systems)
    return Update("billed_codes", wanted, scope=scope)


def _mentions(staged: DataFrame, current: DataFrame) -> Update:
    """Offsets mean nothing once their note's text has changed, so those mentions go too."""
    wanted = _of_kind(staged, "mention").select("note_id", "system", "code", "spans", "text_hash")
    notes = _of_kind(staged, "note", "marked_as_error").select("note_id", F.col("text_hash").alias("new_hash"))
    outdated = current.join(notes, "note_id").where("NOT text_hash <=> new_hash")
    annotated = wanted.select("note_id").distinct().crossJoin(wanted.select("system").distinct())
    emptied = _of_kind(staged, "no_code").where("note_id IS NOT NULL")
    scope = annotated.union(emptied.select("note_id", "system")).union(outdated.select("note_id", "system"))
    return Update("mentions", wanted, scope=scope)


def _titles(staged: DataFrame, current: DataFrame) -> Update:
    """A source's own dictionary wins. A public title only fills a gap."""
    keys = ["system", "code"]
    own = _of_kind(staged, "title").select(*keys, "title")
    public = _of_kind(staged, "public_title", "code").where("title IS NOT NULL").select(*keys, "title")
    titled = own.select(keys).union(current.select(keys))
    wanted = own.union(public.join(titled, keys, "anti"))
    return Update("code_titles", wanted, scope=own.select(keys))


def _encounters(staged: DataFrame, current: DataFrame, source: str) -> Update:
    listed = F.col("kind") == "encounter"
    incoming = (
        staged.where("encounter_id IS NOT NULL AND kind != 'subset'")
        .groupBy("encounter_id")
        .agg(
            F.coalesce(F.max(F.when(listed, F.col("patient_id"))), F.max("patient_id")).alias("new_patient"),
            F.max(F.when(listed, F.struct("at", "until"))).alias("stay"),
            F.max("split").alias("published"),
        )
    )
    has_split_files = _of_kind(staged, "split").agg((F.count("*") > 0).alias("has_split_files"))
    # A patient's new stay joins their earlier ones, which a published split may have placed.
    splits_by_patient = (
        current.where("split IN ('train', 'dev', 'test')")
        .groupBy(F.col("patient_id").alias("new_patient"))
        .agg(F.min("split").alias("usual_split"))
    )
    wanted = (
        incoming.join(current, "encounter_id", "left")
        .withColumn("new_patient", F.coalesce("new_patient", "patient_id"))
        .where("new_patient IS NOT NULL")
        .join(splits_by_patient, "new_patient", "left")
        .crossJoin(has_split_files)
        .select(
            "encounter_id",
            F.col("new_patient").alias("patient_id"),
            F.expr("IF(stay IS NULL, started_at, stay.at)").alias("started_at"),
            F.expr("IF(stay IS NULL, ended_at, stay.until)").alias("ended_at"),
            F.coalesce(
                "published",
                F.when(F.col("has_split_files"), "unlisted"),
                F.when(F.col("patient_id") == F.col("new_patient"), F.col("split")),
                "usual_split",
                patient_split(F.col("new_patient")),
            ).alias("split"),
            F.coalesce("source", F.lit(source)).alias("source"),
            *("encounter_class", "service", "payer", "discharge_status"),
        )
    )
    return Update("encounters", wanted, scope=incoming.select("encounter_id"))
