"""Reading and writing the Delta tables, in SQL and DataFrame calls that Spark Connect also has."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from medcode_spark.lakehouse.place import FORMAT_VERSION, Lakehouse
from medcode_spark.lakehouse.schema import ADDED_COLUMNS, TABLES, VIEWS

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

    def __getitem__(self, name: str) -> DataFrame:
        return self.tables.spark.sql(self.tables.select(name, self.versions))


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
        if name not in TABLES or not TABLES[name].optional:
            return True
        if self.lakehouse.catalog_schema:
            return self.spark.catalog.tableExists(self.lakehouse.sql_name(name))
        return any(file.name.endswith(".json") for file in (self.lakehouse.files / name / "_delta_log").children())

    def ensure(self, name: str) -> None:
        if not self.has(name):
            self._create(name)

    def _create(self, name: str) -> None:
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
        if self.lakehouse.catalog_schema:
            names = {table: self.lakehouse.sql_name(table) for table in TABLES}
            for name, query in VIEWS.items():
                self.spark.sql(f"CREATE OR REPLACE VIEW {self.lakehouse.sql_name(name)} AS {query.format_map(names)}")
        self.lakehouse.mark_current()

    @staticmethod
    def _added_since(format_version: int) -> list[tuple[str, str, str]]:
        return [added for version, added in ADDED_COLUMNS.items() if version > format_version]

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

    def commit_sql(self, statement: str) -> None:
        retry_on_conflict(lambda: self.spark.sql(statement).collect())

    def select(self, name: str, versions: Mapping[str, int] | None = None) -> str:
        """The query that gives a table or a view."""
        if not self.has(name):
            return f"SELECT inline(CAST(array() AS array<struct<{TABLES[name].columns}>>))"
        names = {table: self.lakehouse.sql_name(table) for table in TABLES}
        for table, version in (versions or {}).items():
            names[table] += f" VERSION AS OF {int(version)}"
        for table, column, kind in self._added_since(self.lakehouse.format_version()):
            if (
                table in name + VIEWS.get(name, "")
                and column not in self.spark.sql(f"SELECT * FROM {names[table]}").columns
            ):
                names[table] = f"(SELECT *, CAST(NULL AS {kind}) AS {column} FROM {names[table]})"
        return VIEWS[name].format_map(names) if name in VIEWS else f"SELECT * FROM {names[name]}"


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
