"""Review of suggestions: a local page, a chart in a notebook, and the worklist as a DataFrame."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import DataFrame, SparkSession

from medcode_spark.inference.stored import manifests_of
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.progress import log
from medcode_spark.review.chart import Chart
from medcode_spark.review.listing import View
from medcode_spark.review.results import REVIEWED_TABLES
from medcode_spark.review.server import ReviewServer
from medcode_spark.review.session import ReviewSession
from medcode_spark.review.worklist import disagreements
from medcode_spark.storage import scratch


def chart(spark: SparkSession, lakehouse: LakehouseLike, encounter_id: str, *, reviewer: str | None = None) -> Chart:
    """Open one encounter, which a notebook displays with its final set of codes and their evidence.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        encounter_id: The encounter.
        reviewer: Whom decisions are recorded for. By default, the session's user.

    Returns:
        A chart, with its `codes` as a pandas DataFrame and the methods `accept`, `reject`, `add`, `undo` and `save`.

    Example:
        >>> medcode.chart(spark, "lake", "100001").reject("I26.99")
    """
    tables, chosen = Tables(spark, Lakehouse.at(lakehouse).require()), str(encounter_id)
    return Chart(ReviewSession(tables, reviewer or _user(spark), only=chosen), chosen)


def worklist(spark: SparkSession, lakehouse: LakehouseLike) -> DataFrame:
    """List the encounters whose codes, after reviewers' decisions, disagree with their bills.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.

    Returns:
        A row for each such encounter. `billed`, `not_billed` and `little_support` are lists of `SYSTEM CODE`.
    """
    snapshot = Tables(spark, Lakehouse.at(lakehouse).require()).snapshot([*REVIEWED_TABLES, "decisions"])
    manifests = manifests_of(snapshot.tables.lakehouse, snapshot["coded_encounters"])
    rows = disagreements(snapshot, manifests, snapshot["reviewed_codes"])
    return rows.where("size(not_billed) + size(little_support) > 0")


@contextmanager
def review_server(
    spark: SparkSession, lakehouse: LakehouseLike, *, reviewer: str | None = None, port: int = 0
) -> Iterator[ReviewServer]:
    """Listen on loopback for the review page. No patient can be erased while the server is open.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        reviewer: Whom decisions are recorded for. By default, the session's user.
        port: The port, or 0 for any free one.

    Returns:
        A context manager that gives the server. Open its `url`, which holds the token, and call `serve_forever`.
    """
    tables = Tables(spark, Lakehouse.at(lakehouse).require())
    log.info("Reading the worklist")
    with scratch(tables.lakehouse.scratch):
        session = ReviewSession(tables, reviewer or _user(spark))
        with ReviewServer(session, port) as server:
            _warm_up(session)
            yield server


def _warm_up(session: ReviewSession) -> None:
    """The first query and the first search take seconds, which the reviewer should not wait for."""
    for row in session.results.listing.page(View(show="all")).rows[:1]:
        session.encounter(row.encounter_id)
        session.results.titles.search("sepsis", session.results.systems(row.encounter_id))


def _user(spark: SparkSession) -> str:
    """On a shared platform the process's own user is the same for everyone."""
    return spark.sql("SELECT current_user()").collect()[0][0]
