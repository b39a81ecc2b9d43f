"""Commands that train models and use them. What can be refused without Spark is refused before it starts."""

from typing import Annotated

import typer

from medcode_spark import defaults
from medcode_spark.cli import reports
from medcode_spark.cli.options import (
    JsonOption,
    LakehouseOption,
    RecipeArgument,
    ReportOption,
    SetOption,
    SplitOption,
    chosen_lakehouse,
    chosen_recipe,
    session,
)
from medcode_spark.cli.output import print_json


def embed(
    recipe: RecipeArgument = defaults.RECIPE,
    overrides: SetOption = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build the vocabulary and word2vec. Training reuses them, or runs this first."""
    from medcode_spark.pipelines.embed import embed

    chosen, place = chosen_recipe(recipe, overrides), chosen_lakehouse(lakehouse).require()
    summary = embed(session(), place, chosen)
    if as_json:
        print_json(summary)
    else:
        print(f"{'Reused' if summary.reused else 'Built'} {summary.version}: {summary.words:,} words in {summary.path}")


def train(
    recipe: RecipeArgument,
    name: Annotated[str, typer.Option(help="The name to register the model under.")],
    overrides: SetOption = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Ranks to train with on Spark.")] = None,
    engine: Annotated[str | None, typer.Option(help="horovod (the default for several workers) or torch.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue this name's unfinished run.")] = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a model and register it in MLflow."""

    chosen = chosen_recipe(recipe, overrides, workers=workers, engine=engine)
    place = chosen_lakehouse(lakehouse).require()
    from medcode_spark.pipelines.train import train

    (print_json if as_json else reports.show_training)(train(session(), place, chosen, name=name, resume=resume))


def evaluate(
    models: Annotated[list[str], typer.Argument(help="Each a NAME, NAME@alias, NAME/version or folder.")],
    split: SplitOption = defaults.SPLIT,
    top: Annotated[int | None, typer.Option(min=1, help="Score only this many of the most frequent codes.")] = None,
    guidelines: Annotated[
        bool, typer.Option(help="Score the final set, and not all codes above the threshold.")
    ] = True,
    report: ReportOption = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score models against the billed codes of one split, and write a report."""
    from medcode_spark.pipelines.evaluate import compare

    place = chosen_lakehouse(lakehouse).require()
    results = compare(session(), place, models, split=split, top=top, report=report, guidelines=guidelines)
    if len(results) > 1 and not as_json:
        reports.show_comparison(results)
        return
    for result in results:
        (print_json if as_json else reports.show_evaluation)(result)
