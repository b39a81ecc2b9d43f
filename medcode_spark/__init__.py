"""Automatic ICD coding on Spark and Delta Lake.

Names are imported when first used, so that importing the package loads neither torch nor Spark.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from medcode_spark.errors import MedcodeError
    from medcode_spark.lakehouse.session import get_session
    from medcode_spark.pipelines.ablate import ablate
    from medcode_spark.pipelines.code import code
    from medcode_spark.pipelines.embed import embed
    from medcode_spark.pipelines.evaluate import compare, evaluate
    from medcode_spark.pipelines.export import export_codiesp
    from medcode_spark.pipelines.ingest import ingest_brat, ingest_codiesp, ingest_mimic3
    from medcode_spark.pipelines.query import sql
    from medcode_spark.pipelines.reproduce import reproduce
    from medcode_spark.pipelines.score import score
    from medcode_spark.pipelines.suggest import suggest
    from medcode_spark.pipelines.train import train
    from medcode_spark.pipelines.tune import tune

_HOMES = {
    "MedcodeError": "errors",
    "get_session": "lakehouse.session",
    "compare": "pipelines.evaluate",
    "sql": "pipelines.query",
    "export_codiesp": "pipelines.export",
    "ingest_brat": "pipelines.ingest",
    "ingest_codiesp": "pipelines.ingest",
    "ingest_mimic3": "pipelines.ingest",
}
__all__ = [
    "MedcodeError",
    "ablate",
    "code",
    "compare",
    "embed",
    "evaluate",
    "export_codiesp",
    "get_session",
    "ingest_brat",
    "ingest_codiesp",
    "ingest_mimic3",
    "reproduce",
    "score",
    "sql",
    "suggest",
    "train",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, f'pipelines.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
