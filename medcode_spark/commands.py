"""The functions of the commands that `medcode_spark` itself does not name."""

from medcode_spark.experiments.ablate import ablate
from medcode_spark.experiments.codiesp_export import export_codiesp
from medcode_spark.experiments.codiesp_score import score
from medcode_spark.experiments.reproduce import reproduce
from medcode_spark.experiments.tune import tune
from medcode_spark.pipelines.cohort import build_cohort
from medcode_spark.pipelines.demo import demo
from medcode_spark.pipelines.erase import erase
from medcode_spark.pipelines.evaluate import compare
from medcode_spark.pipelines.export import export_omop, export_suggestions
from medcode_spark.pipelines.ingest import ingest_brat, ingest_fhir, ingest_mimic4, ingest_omop
from medcode_spark.pipelines.promote import promote, roll_back
from medcode_spark.pipelines.release import ingest_codes
from medcode_spark.pipelines.review import review_server, worklist
from medcode_spark.pipelines.runs import runs
from medcode_spark.pipelines.setup import setup
from medcode_spark.pipelines.split import split
from medcode_spark.synthetic.hospital import write_hospital as synth
from medcode_spark.training.cluster.horovod_build import build_horovod

__all__ = [
    "ablate",
    "build_cohort",
    "build_horovod",
    "compare",
    "demo",
    "erase",
    "export_codiesp",
    "export_omop",
    "export_suggestions",
    "ingest_brat",
    "ingest_codes",
    "ingest_fhir",
    "ingest_mimic4",
    "ingest_omop",
    "promote",
    "reproduce",
    "review_server",
    "roll_back",
    "runs",
    "score",
    "setup",
    "split",
    "synth",
    "tune",
    "worklist",
]
