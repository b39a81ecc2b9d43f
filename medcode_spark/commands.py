"""The functions of the commands that `medcode_spark` itself does not name."""

from medcode_spark.pipelines.ablate import ablate
from medcode_spark.pipelines.erase import erase
from medcode_spark.pipelines.evaluate import compare
from medcode_spark.pipelines.export import export_codiesp
from medcode_spark.pipelines.ingest import ingest_brat, ingest_mimic4, ingest_omop
from medcode_spark.pipelines.ledger import runs
from medcode_spark.pipelines.promote import promote, roll_back
from medcode_spark.pipelines.release import ingest_codes
from medcode_spark.pipelines.reproduce import reproduce
from medcode_spark.pipelines.score import score
from medcode_spark.pipelines.split import split
from medcode_spark.pipelines.tune import tune

__all__ = [
    "ablate",
    "compare",
    "erase",
    "export_codiesp",
    "ingest_brat",
    "ingest_codes",
    "ingest_mimic4",
    "ingest_omop",
    "promote",
    "reproduce",
    "roll_back",
    "runs",
    "score",
    "split",
    "tune",
]
