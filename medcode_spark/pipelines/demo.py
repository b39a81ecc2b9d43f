"""The whole job on a synthetic hospital."""

import tempfile
from dataclasses import dataclass

from pyspark.sql import SparkSession

from medcode_spark.cohorts.store import CohortSummary
from medcode_spark.errors import MedcodeError
from medcode_spark.inference.assessment import Evaluation
from medcode_spark.inference.ledger import CodingSummary
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.pipelines.code import code
from medcode_spark.pipelines.cohort import build_cohort
from medcode_spark.pipelines.evaluate import evaluate
from medcode_spark.pipelines.ingest import IngestSummary, ingest_mimic3
from medcode_spark.pipelines.query import sql
from medcode_spark.pipelines.train import TrainingSummary, train
from medcode_spark.progress import log
from medcode_spark.synthetic.hospital import write_hospital

MODEL_NAME = "demo"
ADMISSIONS = 1500
_SETTINGS = {"max_epochs": 6}
_COHORT = {
    "name": "heart-failure-without-diabetes",
    "source": "either",
    "include": [{"codes": {"ICD9CM": ["428*"]}}],
    "exclude": [{"codes": {"ICD9CM": ["250*"]}}],
}

# One held-out encounter with a handful of assigned codes, each with its best passage sliced in SQL.
_EXAMPLE = """
WITH assigned AS (SELECT s.* FROM suggestions s JOIN encounters USING (encounter_id) WHERE assigned AND split = 'dev'),
chosen AS (SELECT encounter_id FROM assigned GROUP BY 1 ORDER BY abs(count(*) - 5), 1 LIMIT 1),
passages AS (SELECT *, get(evidence, 0).note_id AS note_id, get(evidence, 0).spans[0] AS span
             FROM assigned JOIN chosen USING (encounter_id))
SELECT p.encounter_id, p.system, p.code, description, score, b.code IS NOT NULL AS billed,
       substring(text, span[0] + 1, span[1] - span[0]) AS evidence
FROM passages p
LEFT JOIN notes n ON n.note_id = p.note_id
LEFT JOIN billed_codes b ON (b.encounter_id, b.system, b.code) = (p.encounter_id, p.system, p.code)
ORDER BY score DESC"""


@dataclass(frozen=True)
class DemoResult:
    lakehouse: str
    ingest: IngestSummary
    training: TrainingSummary
    coding: CodingSummary
    evaluation: Evaluation
    example: list[dict[str, object]]
    cohort: CohortSummary


def demo(spark: SparkSession, lakehouse: LakehouseLike, *, admissions: int = ADMISSIONS) -> DemoResult:
    """Ingest, train, code, evaluate and build a cohort, on a synthetic hospital.

    Args:
        spark: The session.
        lakehouse: A lakehouse that is new or holds only synthetic encounters.
        admissions: The size of the hospital.

    Returns:
        Each step's summary, and one encounter's codes with their evidence.
    """
    place = Lakehouse.at(lakehouse)
    if place.exists() and sql(spark, place, "SELECT 1 FROM encounters WHERE source != 'synthetic'").take(1):
        raise MedcodeError(f"{place} holds real encounters. Give the demo a lakehouse of its own with --lakehouse.")
    with tempfile.TemporaryDirectory() as files:
        log.info("Step 1 of 6: writing a synthetic hospital")
        write_hospital(files, admissions=admissions)
        log.info("Step 2 of 6: loading it into Delta")
        ingested = ingest_mimic3(spark, place, files)
    log.info("Step 3 of 6: training MVC-RLDA")
    trained = train(spark, place, "mvc-rlda", name=MODEL_NAME, settings=_SETTINGS)
    model = f"{trained.name}/{trained.version}"
    log.info("Step 4 of 6: coding every encounter")
    coded = code(spark, place, model, backfill=True)
    log.info("Step 5 of 6: evaluating")
    evaluation = evaluate(spark, place, model)
    example = [row.asDict() for row in sql(spark, place, _EXAMPLE).collect()]
    log.info("Step 6 of 6: building a cohort")
    cohort = build_cohort(spark, place, _COHORT | {"model": model}).summary
    return DemoResult(str(place), ingested, trained, coded, evaluation, example, cohort)
