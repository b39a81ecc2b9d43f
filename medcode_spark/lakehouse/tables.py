"""Reading and writing the Delta tables, in SQL and DataFrame calls that Spark Connect also has."""

import json
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from medcode_spark.lakehouse.place import FORMAT_VERSION, Lakehouse
from medcode_spark.lakehouse.schema import TABLES, VIEWS, bucket_of
from medcode_spark.progress import log
from medcode_spark.storage import Location

_PROPERTIES = {
    "delta.autoOptimize.autoCompact": "true",
    "delta.deletedFileRetentionDuration": "interval 30 days",  # as long as Delta's log lists a version
}
_COMMIT_ATTEMPTS = 5
_CONFLICTS = ("DELTA_CONCURRENT", "DELTA_PROTOCOL_CHANGED", "DELTA_METADATA_CHANGED")


@dataclass(frozen=True)
class Snapshot:
    """Tables pinned at one version each, so that an ingest cannot shift a running job's data."""

    tables: "Tables"
    versions: Mapping[str, int]
    encounter_id: str | None = None
    """Hides the rows of every other encounter."""

    def __getitem__(self, name: str) -> DataFrame:
        rows = self.tables.spark.sql(self.tables.select(name, self.versions))
        if self.encounter_id is None or "encounter_id" not in rows.columns:
            return rows
        if name == "notes":
            rows = rows.where(F.col("bucket") == bucket_of(F.lit(self.encounter_id)))
        return rows.where(F.col("encounter_id") == self.encounter_id)


@dataclass(frozen=True)
class Tables:
    """A lakehouse's tables. Opening those of an earlier format migrates them, so all other code knows one format."""

    spark: SparkSession
    lakehouse: Lakehouse

    def __post_init__(self) -> None:
        self.upgrade()

    def create(self) -> None:
        if self.lakehouse.exists():
            return
        for name, table in TABLES.items():
            if not table.optional:
                self._create(name)
        self._finish()

    def has(self, name: str) -> bool:
        if not TABLES[name].optional:
            return True
        if self.lakehouse.catalog_schema:
            return self.spark.catalog.tableExists(self.lakehouse.sql_name(name))
        return any(file.name.endswith(".json") for file in (self.lakehouse.files / name / "_delta_log").children())

    def ensure(self, name: str) -> None:
        if not self.has(name):
            self._create(name)
            self._create_views([name])

    def _create(self, name: str) -> None:
        if not self.lakehouse.catalog_schema:
            (self.lakehouse.files / name).make_folder()
        properties = _PROPERTIES | {"delta.dataSkippingStatsColumns": TABLES[name].statistics}
        listed = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
        self.commit_sql(
            f"CREATE TABLE IF NOT EXISTS {self.lakehouse.sql_name(name)} ({TABLES[name].columns}) "
            f"USING delta TBLPROPERTIES ({listed})"
        )

    def upgrade(self) -> None:
        """Each format so far has only added columns, so no row is rewritten, and a killed migration can run again."""
        if self.lakehouse.format_version() >= FORMAT_VERSION:
            return
        log.info("Migrating %s to table format %d", self.lakehouse, FORMAT_VERSION)
        for name in filter(self.has, TABLES):
            self._add_missing_columns(name)
        self._finish()

    def _add_missing_columns(self, name: str) -> None:
        def missing() -> list[str]:
            stored = self.read(name).columns
            fields = self.spark.sql(_no_rows(name)).schema
            return [f"{field.name} {field.dataType.simpleString()}" for field in fields if field.name not in stored]

        if columns := missing():
            try:
                self.commit_sql(f"ALTER TABLE {self.lakehouse.sql_name(name)} ADD COLUMNS ({', '.join(columns)})")
            except Exception:
                if missing():  # else another job has just added them
                    raise

    def _finish(self) -> None:
        self._create_views(TABLES)
        self.lakehouse.mark_current()

    def _create_views(self, tables: Collection[str]) -> None:
        """In a catalog: the views that read one of these tables, once all their own tables exist."""
        names = {table: self.lakehouse.sql_name(table) for table in TABLES}
        for name, query in VIEWS.items() if self.lakehouse.catalog_schema else ():
            used = _tables_in(query)
            if any(table in tables for table in used) and all(map(self.has, used)):
                self.spark.sql(f"CREATE OR REPLACE VIEW {self.lakehouse.sql_name(name)} AS {query.format_map(names)}")

    def read(self, name: str) -> DataFrame:
        """A table or a view, as it is when an action runs."""
        return self.spark.sql(self.select(name))

    def snapshot(self, names: Iterable[str]) -> Snapshot:
        return Snapshot(self, {name: self.version(name) for name in names if self.has(name)})

    def version(self, name: str) -> int:
        return self.spark.sql(f"DESCRIBE HISTORY {self.lakehouse.sql_name(name)} LIMIT 1").collect()[0].version

    def append(self, name: str, rows: DataFrame) -> None:
        self.ensure(name)
        writer = rows.write.format("delta").mode("append")
        if self.lakehouse.catalog_schema:
            writer.saveAsTable(self.lakehouse.sql_name(name))
        else:
            writer.save((self.lakehouse.files / name).uri)

    def append_row(self, name: str, row: Mapping[str, object]) -> None:
        """As a literal, which needs no Python worker. A column that it lacks is null."""
        text = F.lit(json.dumps(row, default=lambda moment: moment.isoformat()))
        parsed = F.from_json(text, TABLES[name].columns, {"mode": "FAILFAST"}).alias("row")
        self.append(name, self.spark.range(1, numPartitions=1).select(parsed).select("row.*"))

    def commit_sql(self, statement: str) -> None:
        retry_on_conflict(lambda: self.spark.sql(statement).collect())

    def merge(self, name: str, rows: DataFrame, clauses: str) -> None:
        """One try at `MERGE INTO name AS stored USING rows AS new`, followed by the clauses."""
        view = f"medcode_merge_{uuid.uuid4().hex}"
        rows.createTempView(view)
        try:
            self.spark.sql(
                f"MERGE INTO {self.lakehouse.sql_name(name)} AS stored USING {view} AS new {clauses}"
            ).collect()
        finally:
            self.spark.catalog.dropTempView(view)

    def select(self, name: str, versions: Mapping[str, int] | None = None) -> str:
        """The query that gives a table or a view."""
        query = VIEWS.get(name, f"SELECT * FROM {{{name}}}")
        return query.format_map({table: self._relation(table, versions or {}) for table in _tables_in(query)})

    def _relation(self, table: str, versions: Mapping[str, int]) -> str:
        if not self.has(table):
            return f"({_no_rows(table)})"
        name = self.lakehouse.sql_name(table)
        return f"{name} VERSION AS OF {int(versions[table])}" if table in versions else name


def materialised(rows: DataFrame, folder: Location) -> DataFrame:
    """Computed once, in a scratch folder: serverless compute has no cache."""
    rows.write.parquet(folder.uri)
    return rows.sparkSession.read.schema(rows.schema).parquet(folder.glob_escaped)


def _no_rows(table: str) -> str:
    return f"SELECT inline(CAST(array() AS array<struct<{TABLES[table].columns}>>))"


def _tables_in(query: str) -> list[str]:
    return [table for table in TABLES if f"{{{table}}}" in query]


def retry_on_conflict(commit: Callable[[], object]) -> None:
    """Of two writers that read what they change, Delta fails the later. Its second try sees the first's work."""
    for attempt in range(1, _COMMIT_ATTEMPTS + 1):
        try:
            commit()
            return
        except Exception as error:  # classic and Connect sessions share no class for these
            if attempt == _COMMIT_ATTEMPTS or not any(conflict in str(error) for conflict in _CONFLICTS):
                raise
            time.sleep(attempt)
