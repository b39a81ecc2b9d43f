"""One encounter in a notebook: it shows itself, and takes decisions."""

import html
from collections.abc import Container
from dataclasses import asdict

import pandas as pd
from pyspark.sql import functions as F

from medcode_spark.codes.systems import parse_code, system_named
from medcode_spark.errors import MedcodeError
from medcode_spark.records import Code
from medcode_spark.review.page import render
from medcode_spark.review.records import Action, Decision, Passage, ShownCode
from medcode_spark.review.session import ReviewSession
from medcode_spark.storage import Location, PathLike, scratch


class Chart:
    """A decision records the result that this chart shows, even if the encounter has been coded again since.

    `accept`, `reject`, `undo` and `add` take a code, dotted or not, and its system where the spelling fits two.
    """

    def __init__(self, session: ReviewSession, encounter_id: str) -> None:
        self.encounter_id, self._session, self._shown = encounter_id, session, session.encounter(encounter_id)

    def __repr__(self) -> str:
        return f"Chart({len(self._shown.notes)} notes, {len(self._shown.codes)} codes)"

    def _repr_html_(self) -> str:
        page = html.escape(render(self._shown))
        return (
            f'<iframe sandbox="allow-scripts" style="width: 100%; height: 620px; border: 0" srcdoc="{page}"></iframe>'
        )

    @property
    def codes(self) -> pd.DataFrame:
        """A row for each code, with the words of its `evidence`. The `final` set comes first, in rank order."""
        texts = {note.note_id: note.text or "" for note in self._shown.notes}
        decisions = {(one.system, one.code): one for one in self._shown.decisions}

        def words(passage: Passage) -> str:
            return " ... ".join(texts[passage.note_id][start:end] for start, end in passage.spans)

        def row(code: ShownCode) -> dict[str, object]:
            decided = decisions.get((code.system, code.code))
            return asdict(code) | {
                "evidence": list(map(words, code.evidence)),
                "decision": decided and decided.decision,
                "reviewer": decided and decided.reviewer,
                "final": decided.decision != "reject" if decided else code.assigned,
            }

        return pd.DataFrame(sorted(map(row, self._shown.codes), key=lambda one: not one["final"]))

    def save(self, file: PathLike) -> None:
        """Writes an `.html` page that needs no server. It holds the notes, so only its owner may read it."""
        if not (target := Location.of(file)).name.lower().endswith((".html", ".htm")) or target.is_folder():
            raise MedcodeError(f"{target} cannot hold the page. Give a file name that ends in .html.")
        with target.writing() as page:
            page.write(render(self._shown).encode())

    def accept(self, code: str, system: str | None = None) -> None:
        """Confirms a listed code as one of the encounter's."""
        self._decide(code, system, "accept")

    def reject(self, code: str, system: str | None = None) -> None:
        """Takes a listed code out of the encounter's codes."""
        self._decide(code, system, "reject")

    def undo(self, code: str, system: str | None = None) -> None:
        """Takes back your own decision on a code. Other reviewers' decisions stand."""
        self._decide(code, system, "undo")

    def add(self, code: str, system: str | None = None) -> None:
        """Adds any known code to the encounter's codes."""
        self._decide(code, system, "add")

    def _decide(self, written: str, system: str | None, action: Action) -> None:
        session, row = self._session, self._shown.row
        scores = {Code(one.system, one.code): one.score for one in self._shown.codes}
        usual = session.results.systems(self.encounter_id) | {code.system for code in scores}
        systems = {system_named(system)} if system else usual
        if action == "add":
            code = _parse(written, systems, session.results.titles, "known")
        else:
            code = _parse(written, systems, scores, "listed for this encounter")
        decision = Decision(
            encounter_id=self.encounter_id,
            system=code.system,
            code=code.code,
            decision=action,
            reviewer=session.reviewer,
            run_id=row.run_id,
            model_digest=row.model_digest,
            input_hash=self._shown.input_hash,
            score=scores.get(code),
        )
        with scratch(session.tables.lakehouse.scratch):
            if session.tables.read("encounters").where(F.col("encounter_id") == self.encounter_id).isEmpty():
                raise MedcodeError("This encounter has been erased.")
            session.decide(decision)
        self._shown = session.encounter(self.encounter_id)


def _parse(written: str, systems: set[str], allowed: Container[Code], allowed_as: str) -> Code:
    """The one allowed code that `written` spells in any of the systems."""
    codes = [code for system in systems if (code := parse_code(system, written)) and code in allowed]
    if not codes:
        raise MedcodeError(f"The code {written} is not {allowed_as}.")
    if len(codes) > 1:
        raise MedcodeError(f"{written} could be {' or '.join(sorted(map(' '.join, codes)))}. Give its system too.")
    return codes[0]
