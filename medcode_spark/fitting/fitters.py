"""Finds the module that fits a kind of coder. Each is imported only when needed, since torch takes seconds."""

import importlib

from medcode_spark.fitting.corpus import Corpus, Fitted
from medcode_spark.fitting.settings import FitSettings


def fit(kind: str, corpus: Corpus, settings: FitSettings) -> Fitted:
    return importlib.import_module(f"medcode_spark.fitting.{kind}").fit(corpus, settings)
