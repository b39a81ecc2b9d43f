"""Lists the coding runs."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Tables


def runs(spark: SparkSession, lakehouse: LakehouseLike) -> DataFrame:
    """List the coding runs.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.

    Returns:
        A row for each run with its model, status, counts and drift warnings, latest first.
    """
    return Tables(spark, Lakehouse.at(lakehouse).require()).read("runs").orderBy(F.desc("started_at"))
