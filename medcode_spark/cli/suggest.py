"""The command that codes text files."""

from typing import Annotated

import typer

from medcode_spark.cli.options import JsonOption, LakehouseOption, MinScoreOption, ModelArgument
from medcode_spark.cli.output import one_line, print_json, print_table
from medcode_spark.records import Encounter, Suggestion


def suggest(
    model: ModelArgument,
    files: Annotated[list[str], typer.Argument(help="UTF-8 text files, each one encounter.")],
    min_score: MinScoreOption = None,
    top: Annotated[int | None, typer.Option(min=1, help="At most this many codes a file.")] = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Code text files, with no Spark."""
    from medcode_spark.pipelines.suggest import suggest

    for encounter, found in suggest(model, files, lakehouse=lakehouse, min_score=min_score, top=top):
        if as_json:
            print_json({"file": encounter.encounter_id, "suggestions": [code.as_dict() for code in found]})
        else:
            show_suggestions(encounter, found)


def show_suggestions(encounter: Encounter, suggestions: list[Suggestion]) -> None:
    print(one_line(encounter.encounter_id) + ("" if encounter.has_text else ": no text"))
    text = encounter.notes[0].text
    rows = [
        [
            *found[:2],
            _titled(found),
            *found[3:5],
            " ... ".join(text[start:end] for passage in found.evidence[:1] for start, end in passage.spans),
        ]
        for found in suggestions
    ]
    print_table(["system", "code", "description", "score", "assigned", "evidence"], rows)


def _titled(found: Suggestion) -> str:
    return " ".join([*(f"[{flag}]" for flag in found.flags), found.description or ""])
