"""Commands for the CodiEsp task's files."""

from typing import Annotated

import typer

from medcode_spark.cli import reports
from medcode_spark.cli.options import JsonOption, LakehouseOption, ModelArgument, chosen_lakehouse, session
from medcode_spark.cli.output import print_json, print_table

export = typer.Typer(help="Write a model's results in another format.")


def score(
    gold: Annotated[str, typer.Argument(help="A gold file such as dev/devD.tsv, or its folder.")],
    predictions: Annotated[str, typer.Argument(help="A submission file, or a folder of them named as the gold is.")],
    valid_codes: Annotated[list[str] | None, typer.Option(help="A list of valid codes; others are dropped.")] = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score CodiEsp submission files."""
    from medcode_spark.pipelines.score import score

    (print_json if as_json else reports.show_scores)(score(gold, predictions, valid_codes=valid_codes or ()))


@export.command()
def codiesp(
    model: ModelArgument,
    folder: Annotated[str, typer.Argument(help="Where to write the D, P and X files.")],
    split: Annotated[str, typer.Option(help="The split to code.")] = "dev",
    assigned_only: Annotated[bool, typer.Option("--assigned-only", help="For F1, not MAP: no ranked tail.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files of the same names.")] = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Code one split and write CodiEsp submission files."""
    from medcode_spark.pipelines.export import export_codiesp

    place = chosen_lakehouse(lakehouse).require()
    summary = export_codiesp(
        session(), place, model, folder, split=split, assigned_only=assigned_only, overwrite=overwrite
    )
    if as_json:
        print_json(summary)
    else:
        print_table(["file", "rows"], summary.rows.items())
