"""Commands for the CodiEsp task's files."""

from typing import Annotated

import typer

from medcode_spark.cli import reports
from medcode_spark.cli.options import JsonOption, LakehouseOption
from medcode_spark.cli.output import print_json


def score(
    gold: Annotated[str, typer.Argument(help="A gold file such as dev/devD.tsv, or its folder.")],
    predictions: Annotated[str, typer.Argument(help="A submission file, or a folder of them named as the gold is.")],
    valid_codes: Annotated[list[str] | None, typer.Option(help="A list of valid codes; others are dropped.")] = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score CodiEsp submission files."""
    from medcode_spark.experiments.codiesp_score import score

    (print_json if as_json else reports.show_scores)(score(gold, predictions, valid_codes=valid_codes or ()))
