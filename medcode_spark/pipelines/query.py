"""SQL over the lakehouse's tables and views."""

import re

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession

from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.schema import TABLES, VIEWS
from medcode_spark.lakehouse.tables import Tables

_NAMES = (*TABLES, *VIEWS)


def sql(spark: SparkSession, lakehouse: LakehouseLike, query: str) -> DataFrame:
    """Run a query on the lakehouse's tables and views. A statement that would change a table is refused.

    Args:
        spark: The Spark session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        query: A Spark SQL query, `DESCRIBE` with a table's name, or `SHOW TABLES`.

    Returns:
        The query's rows.

    Example:
        medcode.sql(spark, "lake", "SELECT code, count(*) FROM suggestions WHERE assigned GROUP BY code").show()
    """
    tables = Tables(spark, Lakehouse.at(lakehouse).require())
    query = query.strip().rstrip(";")
    if re.fullmatch(r"show\s+(tables|views)", query, re.IGNORECASE):
        return spark.createDataFrame([(name,) for name in _NAMES], "name string")
    described = re.fullmatch(r"desc(?:ribe)?\s+(?:table\s+)?(\w+)", query, re.IGNORECASE)
    # As a subquery the text can only read; and the names do not leak into the caller's session.
    used = [name for name in _NAMES if re.search(rf"\b{name}\b", query, re.IGNORECASE)]
    names = "WITH " + ", ".join(f"{name} AS ({tables.select(name)})" for name in used) if used else ""
    statement = f"{names} SELECT * FROM " + (described[1] if described else f"(\n{query}\n)")
    try:
        result = spark.sql(f"DESCRIBE QUERY {statement}" if described else statement)
        _ = result.schema  # Spark Connect analyses a query only when asked
    except ParseException as error:
        raise MedcodeError(f"{_first_sentences(error)} Only queries that read can run here.") from None
    except AnalysisException as error:
        raise MedcodeError(f"{_first_sentences(error)} The tables are: {', '.join(_NAMES)}.") from None
    return result


def _first_sentences(error: Exception) -> str:
    return re.sub(r"^\[[\w.]+\] | ?SQLSTATE.*", "", str(error).strip().splitlines()[0])
