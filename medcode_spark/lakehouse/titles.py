"""Fills gaps in `code_titles`."""

import pandas as pd

from medcode_spark.lakehouse.reconcile import Update, apply_update
from medcode_spark.lakehouse.tables import Tables


def add_titles(tables: Tables, titles: pd.DataFrame) -> int:
    """Of `system`, `code` and `title`. A stored title stays. Returns how many were new."""
    stored = tables.read("code_titles").select("system", "code").toPandas()
    new = (
        titles.dropna().merge(stored, how="left", indicator=True).query("_merge == 'left_only'").drop(columns="_merge")
    )
    if len(new):
        wanted = tables.spark.createDataFrame(new, "system string, code string, title string")
        apply_update(tables, Update("code_titles", wanted, scope=wanted.select("system", "code")))
    return len(new)
