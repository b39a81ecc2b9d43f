"""Review of suggestions: a local page, a chart in a notebook, and the worklist as a DataFrame."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import DataFrame, SparkSession

from medcode_spark.inference.stored import manifests_of
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.progress import log
from medcode_spark.review.chart import Chart
from medcode_spark.review.desk import REVIEWED_TABLES, Desk
from medcode_spark.review.listing import View
from medcode_spark.review.server import ReviewServer
from medcode_spark.review.worklist import disagreements
from medcode_spark.storage import scratch


def chart(spark: SparkSession, lakehouse: LakehouseLike, encounter_id: str, *, reviewer: str | None = None) -> Chart:
    """One encounter, which a notebook displays with its evidence. `reviewer` defaults to the session's user."""
    tables, chosen = Tables(spark, Lakehouse.at(lakehouse).require()), str(encounter_id)
    return Chart(Desk(tables, reviewer or _user(spark), only=chosen), chosen)


def worklist(spark: SparkSession, lakehouse: LakehouseLike) -> DataFrame:
    """The encounters whose suggestions and billed codes disagree."""
    snapshot = Tables(spark, Lakehouse.at(lakehouse).require()).snapshot(REVIEWED_TABLES)
    rows = disagreements(
        snapshot, manifests_of(snapshot.tables.lakehouse, snapshot["coded_encounters"]), snapshot["reviewed_codes"]
    )
    return rows.where("size(not_billed) + size(little_support) > 0")


@contextmanager
def review_server(
    spark: SparkSession, lakehouse: LakehouseLike, *, reviewer: str | None = None, port: int = 0
) -> Iterator[ReviewServer]:
    """Listening, and ready for `serve_forever`. No patient can be erased while it shows them."""
    tables, name = Tables(spark, Lakehouse.at(lakehouse).require()), reviewer or _user(spark)
    log.info("Reading the worklist")
    with scratch(tables.lakehouse.scratch), ReviewServer(lambda: Desk(tables, name), port) as server:
        for row in server.desk.listing.page(View(show="all"))["rows"][:1]:  # or the reviewer would wait for the JIT
            server.desk.chart(row["encounter_id"])
            server.desk.titles.search("a", server.desk.systems(row["encounter_id"]))
        yield server


def _user(spark: SparkSession) -> str:
    """On a shared platform the process's own user is the same for everyone."""
    return spark.sql("SELECT current_user()").collect()[0][0]
