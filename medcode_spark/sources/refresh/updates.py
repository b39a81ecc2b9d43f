"""What an export says that each table should hold.

Each function gives the rows wanted and the part of the table that the export speaks for. Rows in that
part that are not wanted go; the rest of the table is never touched.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from medcode_spark.lakehouse.reconcile import Update
from medcode_spark.lakehouse.schema import bucket_of
from medcode_spark.sources.periods import Periods
from medcode_spark.sources.refresh.plan import Plan
from medcode_spark.sources.refresh.records import (
    BILL,
    BILL_KINDS,
    CODE,
    NOTE_KINDS,
    STAY_FACTS,
    sent_bills,
    sent_codes,
    sent_stays,
    with_ownership,
)
from medcode_spark.sources.staging import Export

_DEV_AND_TEST_PERCENT = 10


def table_updates(
    export: Export, plan: Plan, read: Callable[[str], DataFrame], periods: Periods | None
) -> Iterator[Update]:
    """In commit order, so that a note or code never appears before its encounter. Of notes and bills, only those that
    the plan changes are looked at again.
    """
    complete = export.source.complete
    changed_notes = plan.records("note", ["note_id"])
    notes = _among(export.of_kind(*NOTE_KINDS), changed_notes)
    changes_notes = (export.has(*NOTE_KINDS) or "notes" in complete) and plan.touches("note")
    if export.has("patient"):
        yield _patients(export, read("patients"), plan)
    yield _encounters(export, read("encounters"), plan, periods)
    if export.has("title", "code"):
        yield _titles(export, read("code_titles"))
    if (export.has(*BILL_KINDS) or "billed_codes" in complete) and plan.touches("bill"):
        yield _billed_codes(export, read("billed_codes"), read("encounters"), plan.records("bill", BILL))
    if export.has("mention") or ((changes_notes or export.has("no_code")) and not read("mentions").isEmpty()):
        yield _mentions(export, notes, read("mentions"))
    if changes_notes:
        scope = notes.select("note_id") if changed_notes is None else changed_notes
        yield Update("notes", _notes(notes, export.source.name, plan), scope)
    if export.has_subsets:
        listed = export.rows.where("subset IS NOT NULL").select("encounter_id", "subset", "split")
        yield Update("subsets", listed, scope=listed.select("subset"))


def patient_split(patient_id: Column) -> Column:
    """80% train, 10% dev, 10% test, by the id alone: no patient moves as the data grows."""
    percentile = F.conv(F.substring(F.sha2(patient_id, 256), 1, 8), 16, 10).cast("long") % 100
    return (
        F.when(percentile < _DEV_AND_TEST_PERCENT, "test")
        .when(percentile < 2 * _DEV_AND_TEST_PERCENT, "dev")
        .otherwise("train")
    )


def _among(rows: DataFrame, records: DataFrame | None) -> DataFrame:
    return rows if records is None else rows.join(records, records.columns, "semi")


def _notes(sent: DataFrame, source: str, plan: Plan) -> DataFrame:
    rows = sent.where("kind = 'note'").withColumn("source", F.lit(source))
    if plan.changes is not None and plan.amends_others:
        owners = plan.changes.where("standing = 'amends'").selectExpr("id AS note_id", "stored.source AS owner")
        rows = rows.join(F.broadcast(owners), "note_id", "left").withColumn("source", F.coalesce("owner", "source"))
    return rows.select(
        *("note_id", "encounter_id", "patient_id", "category", F.col("at").alias("written_at")),
        *("text", "text_hash", "text_length", bucket_of(F.col("encounter_id")).alias("bucket"), "source", "updated_at"),
    )


def _updated(sent: str, stored: str, source: str) -> Column:
    """A row's own source may also clear a value. Another source can only give one."""
    own = F.coalesce("source", F.lit(source)) == source
    return F.when(own, F.col(sent)).otherwise(F.coalesce(sent, stored)).alias(stored)


def _patients(export: Export, current: DataFrame, plan: Plan) -> Update:
    name = export.source.name
    sent = export.of_kind("patient").select("patient_id", F.struct("sex", "at", "until").alias("sent"))
    wanted = sent.join(current, "patient_id", "anti") if plan.older_because else sent
    wanted = wanted.join(current, "patient_id", "left").select(
        "patient_id",
        _updated("sent.sex", "sex", name),
        _updated("sent.at", "born_at", name),
        _updated("sent.until", "died_at", name),
        F.coalesce("source", F.lit(name)).alias("source"),
    )
    return Update("patients", wanted, scope=wanted.select("patient_id"))


def _billed_codes(export: Export, current: DataFrame, encounters: DataFrame, bills: DataFrame | None) -> Update:
    """A code that several sources bill has one row, which stays until the last of them drops it."""
    name = export.source.name
    scope = sent_bills(export).select(BILL) if bills is None else bills
    codes = sent_codes(replace(export, rows=_among(export.rows, bills)))
    sent = codes.select(*CODE, F.struct("rank", "poa").alias("sent"))
    stored = with_ownership(current.join(scope, BILL, "semi"), export, encounters)
    is_sent, own = F.col("sent").isNotNull(), F.coalesce("own", F.lit(True))
    this, none = F.array(F.lit(name)), F.array().cast("array<string>")
    # The first source gives the code its rank and its present-on-admission value.
    first = F.when(~own, F.array("source")).when(is_sent, this).otherwise(none)
    others = F.array_remove(F.coalesce("other_sources", none), name)
    sources = F.concat(first, others, F.when(~own & is_sent, this).otherwise(none))
    rows = stored.join(sent, CODE, "full").withColumn("sources", sources).where("size(sources) > 0")
    wanted = rows.select(
        *CODE,
        *(
            F.when(own & is_sent, F.col(f"sent.{column}")).otherwise(F.col(column)).alias(column)
            for column in ("rank", "poa")
        ),
        F.col("sources")[0].alias("source"),
        F.expr("IF(size(sources) > 1, array_sort(slice(sources, 2, size(sources))), NULL)").alias("other_sources"),
    )
    return Update("billed_codes", wanted, scope)


def _mentions(export: Export, notes: DataFrame, current: DataFrame) -> Update:
    """Offsets mean nothing once their note's text has changed, so those mentions go too."""
    wanted = export.of_kind("mention").select("note_id", "system", "code", "spans", "text_hash")
    texts = notes.select("note_id", F.col("text_hash").alias("new_hash"))
    outdated = current.join(texts, "note_id").where("NOT text_hash <=> new_hash")
    annotated = wanted.select("note_id").distinct().crossJoin(wanted.select("system").distinct())
    emptied = export.of_kind("no_code").where("note_id IS NOT NULL")
    scope = annotated.union(emptied.select("note_id", "system")).union(outdated.select("note_id", "system"))
    return Update("mentions", wanted, scope=scope)


def _titles(export: Export, current: DataFrame) -> Update:
    """A source's own dictionary wins. A public title only fills a gap."""
    keys = ["system", "code"]
    own = export.of_kind("title").select(*keys, "title")
    public = export.of_kind("public_title", "code").where("title IS NOT NULL").select(*keys, "title")
    titled = own.select(keys).union(current.select(keys))
    wanted = own.union(public.join(titled, keys, "anti"))
    return Update("code_titles", wanted, scope=own.select(keys))


def _encounters(export: Export, current: DataFrame, plan: Plan, periods: Periods | None) -> Update:
    name, sent = export.source.name, sent_stays(export).withColumnRenamed("patient_id", "sent_patient")
    if plan.older_because:
        sent = sent.join(current, "encounter_id", "anti")
    is_listed = F.col("listing").isNotNull()
    stays = (
        sent.join(current, "encounter_id", "left")
        .withColumn("patient_id", F.coalesce("sent_patient", "patient_id"))
        .where("patient_id IS NOT NULL")
    )
    wanted = _with_splits(stays, current, has_split_files=export.has("split")).select(
        "encounter_id",
        "patient_id",
        F.when(is_listed, _updated("listing.at", "started_at", name))
        .otherwise(F.col("started_at"))
        .alias("started_at"),
        F.when(is_listed, _updated("listing.until", "ended_at", name)).otherwise(F.col("ended_at")).alias("ended_at"),
        "split",
        F.coalesce("source", F.lit(name)).alias("source"),
        # Another source may have given a fact that this one does not map.
        *(F.coalesce(f"listing.{fact}", fact).alias(fact) for fact in STAY_FACTS),
    )
    if periods:
        wanted = periods.split(current.join(wanted, "encounter_id", "anti").unionByName(wanted))
        return Update("encounters", wanted, scope=wanted.select("encounter_id"))
    return Update("encounters", wanted, scope=(wanted if plan.older_because else sent).select("encounter_id"))


def _with_splits(stays: DataFrame, current: DataFrame, *, has_split_files: bool) -> DataFrame:
    """A stay keeps its split, even under a new patient id. A new stay joins its patient's earlier ones."""
    if has_split_files:
        return stays.withColumn("split", F.coalesce("published_split", F.lit("unlisted")))
    usable = F.when(F.col("split").isin("train", "dev", "test"), F.col("split"))
    stored = current.groupBy("patient_id").agg(F.min(usable).alias("patients_split"))
    moved_in = F.min(usable).over(Window.partitionBy("patient_id"))
    split = F.coalesce("published_split", "split", "patients_split", moved_in, patient_split(F.col("patient_id")))
    return stays.join(stored, "patient_id", "left").withColumn("split", split)
