"""Commands that train many models to answer one question."""

import shlex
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
from medcode_spark.cli.output import print_json, print_table


def tune(
    recipe: RecipeArgument = defaults.RECIPE,
    name: Annotated[str, typer.Option(help="The search's name. Repeat it to resume.")] = "tuning",
    trials: Annotated[int, typer.Option(min=1, help="How many settings to try in all.")] = defaults.TUNING_TRIALS,
    epochs: Annotated[int, typer.Option(min=1, help="The most that a trial trains.")] = defaults.TUNING_EPOCHS,
    overrides: SetOption = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search MVC's kernel sizes, filters and regulariser with Hyperband."""

    chosen, place = chosen_recipe(recipe, overrides), chosen_lakehouse(lakehouse).require()
    from medcode_spark.experiments.tune import tune

    result = tune(session(), place, chosen, name=name, trials=trials, epochs=epochs)
    if as_json:
        print_json(result)
        return
    names = list(result.trials[0].choices)
    rows = ([t.number, *(str(t.choices[key]) for key in names), t.state, *t.scores[-1:]] for t in result.trials)
    print_table(["trial", *names, "state", "held-out micro-F1"], rows)
    best = ", ".join(f"{key}={value}" for key, value in result.best.items())
    print(f"Best{' on synthetic data' if result.synthetic else ''}: {best}. Train it with:\n")
    print(f"  medcode train {shlex.quote(result.recipe)} --name NAME")


def ablate(
    recipe: RecipeArgument = defaults.RECIPE,
    name: Annotated[str, typer.Option(help="The whole model's name, which starts the others'.")] = "ablation",
    split: SplitOption = defaults.SPLIT,
    overrides: SetOption = None,
    report: ReportOption = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train MVC whole and without each of its parts. Repeat it to resume."""
    from medcode_spark.experiments.ablate import ablate

    chosen, place = chosen_recipe(recipe, overrides), chosen_lakehouse(lakehouse).require()
    result = ablate(session(), place, chosen, name=name, split=split, report=report)
    if as_json:
        print_json(result)
        return
    for part, reason in result.skipped.items():
        print(f"Skipped {part}: {reason}.")
    reports.show_comparison([result.whole, *result.without.values()])


def reproduce(
    name: Annotated[str, typer.Option(help="What the models' names start with.")] = defaults.PAPER_NAME,
    split: SplitOption = defaults.PAPER_SPLIT,
    overrides: SetOption = None,
    report: ReportOption = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the MVC-RLDA paper's Table 3, and print it beside the paper's. Repeat it to resume."""
    from medcode_spark.coders.recipes import parse_overrides
    from medcode_spark.experiments.reproduce import as_tables, reproduce

    settings, place = parse_overrides(overrides or ()), chosen_lakehouse(lakehouse).require()
    result = reproduce(session(), place, name=name, settings=settings, split=split, report=report)
    if as_json:
        print_json(result)
        return
    for table in as_tables(result):
        print(f"{table.title}. {table.note}")
        print_table(
            table.header, ([f"{text} ({below})" if below else text for text, below in row] for row in table.rows)
        )
    print(f"Report: {result.report}")
