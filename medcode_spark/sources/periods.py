"""A split by date, for validating on a later period."""

from datetime import date

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from medcode_spark.settings import Settings
from medcode_spark.storage import Location


class Periods(Settings):
    dev_from: date
    test_from: date | None = None

    @classmethod
    def read(cls, file: Location) -> "Periods | None":
        return cls(**file.read_json()) if file.exists() else None

    def split(self, encounters: DataFrame) -> DataFrame:
        """A patient belongs to the period of their first stay, so nobody is both trained and scored on."""
        day = F.to_date(F.coalesce("started_at", "ended_at"))
        period = F.when(day < self.dev_from, 0).when(day < (self.test_from or date.max), 1).when(day.isNotNull(), 2)
        split = (
            F.when(F.col("split") == "background", "background")
            .when(day.isNull(), "undated")
            .when(period > F.min(period).over(Window.partitionBy("patient_id")), "returning")
            .otherwise(F.array(*map(F.lit, ("train", "dev", "test")))[period])
        )
        return encounters.withColumn("split", split)
