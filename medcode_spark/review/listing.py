"""The worklist in memory, where sorting and filtering it are instant."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.errors import MedcodeError
from medcode_spark.review.records import Action, Decision, Place, WorklistRow
from medcode_spark.settings import Settings

PAGE_ROWS = 50
_LISTS = ("billed", "not_billed", "little_support")


class View(Settings):
    """Which encounters to list, in what order, and where the reviewer is among them."""

    show: Literal["both", "not_billed", "little_support", "unbilled", "all"] = "both"
    find: str = ""
    """The start of a code, or an encounter's or a patient's id."""
    finished: bool = False
    """Also list those with a decision on every disagreement."""
    sort: Literal["encounter_id", "discharged_on", "best_score", "not_billed", "little_support", "undecided"] = (
        "best_score"
    )
    descending: bool = True
    place: Place | None = None


@dataclass(frozen=True, kw_only=True)
class Page:
    rows: list[WorklistRow]
    total: int
    start: int
    """How many rows come before this page."""
    selected: int
    """The position in `rows` of the view's place, or of the first row after it."""
    earlier: Place | None
    later: Place | None


class Listing:
    def __init__(self, frame: pd.DataFrame) -> None:
        """`frame` has each list of codes as lines of text, with its length in `NAME_count`."""
        self._rows = frame.set_index("encounter_id", drop=False).rename_axis(None).sort_index()
        self._rows["undecided"] = self._rows.not_billed_count + self._rows.little_support_count
        self._decisions: dict[str, dict[str, Action]] = {}

    @classmethod
    def collect(cls, disagreements: DataFrame) -> "Listing":
        """Lists become text on the way: a Python object for each code would take ten times the memory."""
        texts = {name: F.array_join(name, "\n") for name in _LISTS}
        counts = {f"{name}_count": F.size(name) for name in _LISTS}
        day = {"discharged_on": F.col("discharged_on").cast("string")}
        return cls(disagreements.withColumns(texts | counts | day).toPandas())

    def row(self, encounter_id: str, place: Place | None = None) -> WorklistRow:
        """One encounter, whether or not a view lists it."""
        if encounter_id not in self._rows.index:
            raise MedcodeError("No encounter has that id. Ids are compared exactly.")
        stored = self._rows.loc[encounter_id].to_dict()
        values: dict[str, Any] = {name: None if pd.isna(value) else value for name, value in stored.items()}
        values |= {name: stored[name].splitlines() for name in _LISTS}
        values |= {"decisions": self._decisions.get(encounter_id, {}), "place": place}
        return WorklistRow(**{field.name: values[field.name] for field in fields(WorklistRow)})

    def set_decisions(self, encounter_id: str, decisions: Sequence[Decision]) -> None:
        """Takes all that stand on the encounter, oldest first."""
        if encounter_id in self._rows.index:
            self._decisions[encounter_id] = {f"{one.system} {one.code}": one.decision for one in decisions}
            row = self.row(encounter_id)
            self._rows.at[encounter_id, "undecided"] = len({*row.not_billed, *row.little_support} - set(row.decisions))

    def page(self, view: View) -> Page:
        """The page that holds the view's place, or the first."""
        order = self._order(view)
        position = max(0, min(_count_before(order, view), len(order) - 1))
        start = position - position % PAGE_ROWS
        places = _places(order.iloc[start : start + PAGE_ROWS + 1])
        return Page(
            rows=[self.row(place[1], place) for place in places[:PAGE_ROWS]],
            total=len(order),
            start=start,
            selected=position - start,
            earlier=_places(order.iloc[start - PAGE_ROWS : start])[0] if start else None,
            later=places[PAGE_ROWS] if len(places) > PAGE_ROWS else None,
        )

    def place_after(self, view: View) -> Place | None:
        """The place of the encounter that follows the view's, on whatever page. None at the end of the list."""
        order = self._order(view)
        rest = _places(order.iloc[_count_before(order, view) :][:2])
        return next((place for place in rest if not view.place or place[1] != view.place[1]), None)

    def _order(self, view: View) -> pd.Series:
        """The values that the view is sorted by, in order, with the listed encounters' ids as the index."""
        rows, wanted = self._rows, view.find.strip()
        lists: list[str] = [view.show] if view.show in _LISTS else ["not_billed", "little_support"]
        kept = pd.Series(True, rows.index)
        if view.show == "all":
            lists.append("billed")
        else:
            kept = rows[[f"{name}_count" for name in lists]].any(axis=1) & ((rows.undecided > 0) | view.finished)
            kept &= (rows.billed_count == 0) == (view.show == "unbilled")
        if wanted:
            found, plain = (rows.encounter_id == wanted) | (rows.patient_id == wanted), wanted.upper().replace(".", "")
            for name in lists:
                found |= rows[name].str.replace(".", "").str.contains(f" {plain.rstrip('*')}", regex=False)
            kept &= found
        values = rows[f"{view.sort}_count" if view.sort in _LISTS else view.sort][kept]
        values = (
            values.fillna("") if view.sort in ("encounter_id", "discharged_on") else values.astype(float).fillna(-1)
        )
        return values.sort_values(ascending=not view.descending, kind="stable")


def _count_before(order: pd.Series, view: View) -> int:
    """How many rows come before the view's place. Rows of equal value are in order of id."""
    if view.place is None:
        return 0
    value, encounter_id = view.place
    earlier = order > value if view.descending else order < value
    return int((earlier | ((order == value) & (order.index < encounter_id))).sum())


def _places(order: pd.Series) -> list[Place]:
    return list(zip(order.tolist(), order.index, strict=True))
