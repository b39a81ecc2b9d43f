"""The worklist in memory, where sorting and filtering it are instant."""

from collections.abc import Collection
from typing import Any, Literal

import pandas as pd
from pydantic import Field
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.settings import Settings

PAGE_ROWS = 50
_LISTS = ("billed", "not_billed", "little_support")


class View(Settings):
    show: Literal["both", "not_billed", "little_support", "unbilled", "all"] = "both"
    find: str = ""
    """The start of a code, or an encounter's or a patient's id."""
    finished: bool = False
    """Also list those with a decision on every disagreement."""
    sort: Literal["encounter_id", "discharged_on", "best_score", "not_billed", "little_support", "open"] = "best_score"
    descending: bool = True
    start: int = Field(default=0, ge=0)


class Listing:
    def __init__(self, worklist: DataFrame) -> None:
        # As lines of text: a Python object for each code would take ten times the memory.
        texts = {name: F.array_join(name, "\n") for name in _LISTS}
        counts = {f"{name}_count": F.size(name) for name in _LISTS}
        rows = worklist.withColumns(texts | counts | {"discharged_on": F.col("discharged_on").cast("string")})
        frame: pd.DataFrame = rows.toPandas()
        self._rows = frame.set_index("encounter_id", drop=False).rename_axis(None).sort_index()
        self._rows["open"] = self._rows.not_billed_count + self._rows.little_support_count

    def row(self, encounter_id: str) -> dict[str, Any]:
        if encounter_id not in self._rows.index:
            raise MedcodeError("No encounter has that id. Ids are compared exactly.")
        return _plain(self._rows.loc[encounter_id].to_dict())

    def settle(self, encounter_id: str, decided: Collection[str]) -> None:
        """`decided` is every `SYSTEM CODE` of the encounter that has a decision."""
        if encounter_id in self._rows.index:
            row = self.row(encounter_id)
            self._rows.at[encounter_id, "open"] = len({*row["not_billed"], *row["little_support"]} - set(decided))

    def page(self, view: View) -> dict[str, Any]:
        rows, wanted = self._rows, view.find.strip()
        columns = ["not_billed", "little_support"] if view.show in ("both", "unbilled", "all") else [view.show]
        kept = pd.Series(True, rows.index)
        if view.show != "all":
            kept = rows[[f"{name}_count" for name in columns]].any(axis=1) & ((rows.open > 0) | view.finished)
            kept &= (rows.billed_count == 0) == (view.show == "unbilled")
        if wanted:
            found, plain = (rows.encounter_id == wanted) | (rows.patient_id == wanted), wanted.upper().replace(".", "")
            for name in [*columns, *["billed"] * (view.show == "all")]:
                found |= rows[name].str.replace(".", "").str.contains(f" {plain.rstrip('*')}", regex=False)
            kept &= found
        order = rows[f"{view.sort}_count" if view.sort in _LISTS else view.sort][kept]
        chosen = order.sort_values(ascending=not view.descending, kind="stable").index[view.start :][:PAGE_ROWS]
        return {"total": len(order), "size": PAGE_ROWS, "rows": list(map(_plain, rows.loc[chosen].to_dict("records")))}


def _plain(row: dict[str, Any]) -> dict[str, Any]:
    lists = {name: row[name].splitlines() for name in _LISTS}
    return {name: None if pd.isna(value) else value for name, value in row.items()} | lists
