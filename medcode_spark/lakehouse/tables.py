"""Reading and writing the Delta tables, in SQL and DataFrame calls that Spark Connect also has."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from medcode_spark.lakehouse.place import FORMAT_VERSION, Lakehouse
from medcode_spark.lakehouse.schema import ADDED_COLUMNS, TABLES, VIEWS, bucket_of
from medcode_spark.storage import Location

_PROPERTIES = {
    "medcode.format_version": str(FORMAT_VERSION),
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
    spark: SparkSession
    lakehouse: Lakehouse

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
            self._create_views(name)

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
        """Adds the columns that an older format lacks. No row is rewritten, and a killed upgrade can run again."""
        if not (missing := self._added_since(self.lakehouse.format_version())):
            return
        for table, column, kind in missing:
            name = self.lakehouse.sql_name(table)
            try:
                self.commit_sql(f"ALTER TABLE {name} ADD COLUMNS ({column} {kind})")
            except Exception:  # an earlier try, or another run, may have added it
                if column not in self.spark.sql(f"SELECT * FROM {name}").columns:
                    raise
            self.commit_sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('medcode.format_version' = '{FORMAT_VERSION}')")
        self._finish()

    def _finish(self) -> None:
        self._create_views("results")
        self.lakehouse.mark_current()

    def _create_views(self, table: str) -> None:
        """Those that read this table, once all their tables exist."""
        names = {table: self.lakehouse.sql_name(table) for table in TABLES}
        for name, query in VIEWS.items() if self.lakehouse.catalog_schema else ():
            if table in _tables_in(query) and all(map(self.has, _tables_in(query))):
                self.spark.sql(f"CREATE OR REPLACE VIEW {self.lakehouse.sql_name(name)} AS {query.format_map(names)}")

    @staticmethod
    def _added_since(format_version: int) -> list[tuple[str, str, str]]:
        return [one for version, added in ADDED_COLUMNS.items() if version > format_version for one in added]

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

    def select(self, name: str, versions: Mapping[str, int] | None = None) -> str:
        """The query that gives a table or a view."""
        query = VIEWS.get(name, f"SELECT * FROM {{{name}}}")
        return query.format_map({table: self._relation(table, versions or {}) for table in _tables_in(query)})

    def _relation(self, table: str, versions: Mapping[str, int]) -> str:
        if not self.has(table):
            return f"(SELECT inline(CAST(array() AS array<struct<{TABLES[table].columns}>>)))"
        name = self.lakehouse.sql_name(table) + (f" VERSION AS OF {int(versions[table])}" if table in versions else "")
        added = {
            column: kind for own, column, kind in self._added_since(self.lakehouse.format_version()) if own == table
        }
        present = self.spark.sql(f"SELECT * FROM {name}").columns if added else []
        gaps = [f"CAST(NULL AS {kind}) AS {column}" for column, kind in added.items() if column not in present]
        return f"(SELECT *, {', '.join(gaps)} FROM {name})" if gaps else name


def materialised(rows: DataFrame, folder: Location) -> DataFrame:
    """Computed once, in a scratch folder: serverless compute has no cache."""
    rows.write.parquet(folder.uri)
    return rows.sparkSession.read.schema(rows.schema).parquet(folder.glob_escaped)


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
