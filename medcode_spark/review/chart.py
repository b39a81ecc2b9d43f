"""One encounter in a notebook: it shows itself, and takes decisions."""

import html
from typing import Any

import pandas as pd
from pyspark.sql import functions as F

from medcode_spark.codes.systems import parse_code, system_named
from medcode_spark.errors import MedcodeError
from medcode_spark.records import Code
from medcode_spark.review.desk import Decision, Desk
from medcode_spark.review.page import render
from medcode_spark.storage import Location, PathLike, scratch


class Chart:
    """A decision records the result that this chart shows, even if the encounter has been coded again since."""

    def __init__(self, desk: Desk, encounter_id: str) -> None:
        self.encounter_id, self._desk, self._content = encounter_id, desk, desk.chart(encounter_id)

    def __repr__(self) -> str:
        return f"Chart({len(self._content['notes'])} notes, {len(self._content['codes'])} codes)"

    def _repr_html_(self) -> str:
        page = html.escape(render(self._content))
        return (
            f'<iframe sandbox="allow-scripts" style="width: 100%; height: 620px; border: 0" srcdoc="{page}"></iframe>'
        )

    @property
    def codes(self) -> pd.DataFrame:
        """Best first, with the words of each passage of `evidence`."""
        texts = {note["note_id"]: note["text"] for note in self._content["notes"]}

        def words(passage: dict[str, Any]) -> str:
            return " ... ".join(texts[passage["note_id"]][start:end] for start, end in passage["spans"])

        return pd.DataFrame(one | {"evidence": list(map(words, one["evidence"]))} for one in self._content["codes"])

    def save(self, file: PathLike) -> None:
        """A page that needs no server. It holds the notes."""
        if not (target := Location.of(file)).name.lower().endswith((".html", ".htm")) or target.is_folder():
            raise MedcodeError(f"{target} cannot hold the page. Give a file name that ends in .html.")
        with target.writing() as page:
            page.write(render(self._content).encode())

    def accept(self, code: str, system: str | None = None) -> None:
        self._decide(self._listed(code, system), "accept")

    def reject(self, code: str, system: str | None = None) -> None:
        self._decide(self._listed(code, system), "reject")

    def undo(self, code: str, system: str | None = None) -> None:
        self._decide(self._listed(code, system), "undo")

    def add(self, code: str, system: str | None = None) -> None:
        spellings = (parse_code(own, code) for own in self._systems(system))
        self._decide(_only([one for one in spellings if one and one in self._desk.titles], code, "known"), "add")

    def _systems(self, system: str | None) -> set[str]:
        shown = {one["system"] for one in self._content["codes"]}
        return {system_named(system)} if system else self._desk.systems(self.encounter_id) | shown

    def _listed(self, code: str, system: str | None) -> Code:
        shown = {Code(one["system"], one["code"]) for one in self._content["codes"]}
        spellings = (parse_code(own, code) for own in self._systems(system))
        return _only([one for one in spellings if one and one in shown], code, "listed for this encounter")

    def _decide(self, code: Code, decision: Decision) -> None:
        tables = self._desk.tables
        shown: dict[str, Any] = next(
            (one for one in self._content["codes"] if (one["system"], one["code"]) == code), {}
        )
        with scratch(tables.lakehouse.scratch):
            if tables.read("encounters").where(F.col("encounter_id") == self.encounter_id).isEmpty():
                raise MedcodeError("This encounter has been erased.")
            self._desk.decide(self.encounter_id, code, decision, shown.get("score"))
        self._content = self._desk.chart(self.encounter_id)


def _only(codes: list[Code], written: str, where: str) -> Code:
    if not codes:
        raise MedcodeError(f"The code {written} is not {where}.")
    if len(codes) > 1:
        raise MedcodeError(f"{written} could be {' or '.join(sorted(map(' '.join, codes)))}. Give its system too.")
    return codes[0]
