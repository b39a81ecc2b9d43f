"""Automatic ICD coding on Spark and Delta Lake.

Names are imported when first used, so that importing the package loads neither torch nor Spark. The functions of
the less common commands are in `medcode_spark.commands`.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from medcode_spark.errors import MedcodeError
    from medcode_spark.lakehouse.session import get_session
    from medcode_spark.pipelines.code import code
    from medcode_spark.pipelines.cohort import cohort
    from medcode_spark.pipelines.embed import embed
    from medcode_spark.pipelines.evaluate import evaluate
    from medcode_spark.pipelines.ingest import ingest_codiesp, ingest_mimic3, ingest_table
    from medcode_spark.pipelines.query import sql
    from medcode_spark.pipelines.review import chart
    from medcode_spark.pipelines.suggest import suggest
    from medcode_spark.pipelines.train import train

_HOMES = {
    "MedcodeError": "errors",
    "chart": "pipelines.review",
    "get_session": "lakehouse.session",
    "sql": "pipelines.query",
    "ingest_codiesp": "pipelines.ingest",
    "ingest_mimic3": "pipelines.ingest",
    "ingest_table": "pipelines.ingest",
}
__all__ = [
    "MedcodeError",
    "chart",
    "code",
    "cohort",
    "embed",
    "evaluate",
    "get_session",
    "ingest_codiesp",
    "ingest_mimic3",
    "ingest_table",
    "sql",
    "suggest",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, f'pipelines.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
