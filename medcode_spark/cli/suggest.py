"""The command that codes text files."""

from typing import Annotated

import typer

from medcode_spark.cli.options import JsonOption, LakehouseOption, MinScoreOption, ModelArgument
from medcode_spark.cli.output import one_line, print_json, print_table
from medcode_spark.codes.systems import PROCEDURE_SYSTEMS
from medcode_spark.records import Encounter, Suggestion


def suggest(
    model: ModelArgument,
    files: Annotated[
        list[str], typer.Argument(help="Notes, each one encounter: files, folders, or - for standard input.")
    ],
    min_score: MinScoreOption = None,
    top: Annotated[int | None, typer.Option(min=1, help="At most this many codes a file.")] = None,
    encounter_class: Annotated[
        str | None, typer.Option(help="inpatient, outpatient or emergency. By default the note's headings tell.")
    ] = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Code text files, with no Spark. The model builtin:icd10 needs no training."""
    from medcode_spark.pipelines.suggest import suggest

    coded = suggest(model, files, lakehouse=lakehouse, min_score=min_score, top=top, encounter_class=encounter_class)
    for encounter, found in coded:
        if as_json:
            print_json({"file": encounter.encounter_id, "suggestions": [code.as_dict() for code in found]})
        else:
            show_suggestions(encounter, found)


def show_suggestions(encounter: Encounter, suggestions: list[Suggestion]) -> None:
    """The final set in its order, diagnoses first, and then the codes that are not assigned."""
    print(one_line(encounter.encounter_id) + ("" if encounter.has_text else ": no text"))
    text = encounter.notes[0].text

    def row(found: Suggestion) -> list[object]:
        words = " ... ".join(text[start:end] for passage in found.evidence[:1] for start, end in passage.spans)
        title = " ".join([*(f"[{flag}]" for flag in found.flags), found.description or ""])
        return [found.system, found.code, title, found.score, words, found.reason]

    assigned = [found for found in suggestions if found.assigned]
    assigned.sort(key=lambda found: (found.system in PROCEDURE_SYSTEMS, found.rank))
    header = ["system", "code", "description", "score", "evidence", "reason"]
    if assigned:
        print_table(["assigned", *header], ([found.rank, *row(found)] for found in assigned))
    elif encounter.has_text:
        print("No code is assigned.")
    if others := [row(found) for found in suggestions if not found.assigned]:
        print("Not assigned:")
        print_table(header, others)
