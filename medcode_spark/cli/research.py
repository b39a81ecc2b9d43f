"""Commands for those who use the results: cohorts and review."""

import sys
from contextlib import suppress
from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Annotated

import typer

from medcode_spark.cli.options import JsonOption, LakehouseOption, chosen_lakehouse, session
from medcode_spark.cli.output import one_line, print_counts, print_json, print_table
from medcode_spark.defaults import SAMPLE_SEED
from medcode_spark.errors import MedcodeError

if TYPE_CHECKING:
    from medcode_spark.cohorts.store import CohortSummary

_MOST_CODES_SHOWN = 10


def cohort(
    definition: Annotated[str, typer.Argument(help="A YAML file, or a stored cohort's NAME or NAME/version.")],
    sample: Annotated[int | None, typer.Option(min=1, help="Also draw this many members for chart review.")] = None,
    seed: Annotated[int, typer.Option(help="The sample's seed.")] = SAMPLE_SEED,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a cohort and freeze it, or show a frozen one."""
    from medcode_spark.pipelines.cohort import build_cohort

    place = chosen_lakehouse(lakehouse).require()
    built = build_cohort(session(), place, definition)
    drawn = [row.asDict() for row in built.sample(sample, seed).collect()] if sample else []
    if as_json:
        print_json(asdict(built.summary) | ({"sample": drawn} if sample else {}))
        return
    show_cohort(built.summary)
    if drawn:
        columns = ["patient_id", "encounter_id", "reason"]
        print_table(columns, ([row[name] for name in columns] for row in drawn))


def review(
    encounter: Annotated[str | None, typer.Option(help="Write this encounter to --output, and serve nothing.")] = None,
    output: Annotated[str | None, typer.Option(help="An .html file. It holds the encounter's notes.")] = None,
    reviewer: Annotated[str | None, typer.Option(help="Whom decisions are recorded for. Default: you.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.")] = 0,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve the review page on this machine, or write one encounter as a file."""
    from medcode_spark.pipelines.review import chart, review_server

    place = chosen_lakehouse(lakehouse).require()
    if (encounter is None) != (output is None):
        raise MedcodeError("Give both --encounter and --output, or neither.")
    if encounter is not None and output is not None:
        chart(session(), place, encounter).save(output)
        print_json({"file": output}) if as_json else print(f"Wrote {output}")
        return
    with review_server(session(), place, reviewer=reviewer, port=port) as server, suppress(KeyboardInterrupt):
        print_json({"url": server.url}) if as_json else print(f"Open {server.url}\nCtrl-C stops it.")
        sys.stdout.flush()
        server.serve_forever()


def show_cohort(summary: "CohortSummary") -> None:
    """Prints a cohort's size, attrition, coverage and agreement with the bills."""
    data = " (SYNTHETIC)" if summary.synthetic else ""
    print(f"{summary.name}/{summary.version}: {summary.patients:,} patients, {summary.encounters:,} encounters{data}")
    print_table(["step", "patients", "encounters"], map(astuple, summary.attrition))
    print_counts("encounters by entry", summary.coverage)
    if summary.model:
        print(f"{summary.predicted:,} members rest on the predictions of {one_line(summary.model)}.")
    for name, codes in summary.codes_the_model_lacks.items():
        if codes:
            more = f" and {len(codes) - _MOST_CODES_SHOWN} more" if len(codes) > _MOST_CODES_SHOWN else ""
            print(f"{name}: the model lacks {one_line(', '.join(codes[:_MOST_CODES_SHOWN]))}{more}.")
    if summary.validity:
        rows = (
            [name, one.held_out, _rate(one.ppv, one.ppv_interval), _rate(one.sensitivity, one.sensitivity_interval)]
            for name, one in summary.validity.items()
        )
        print_table(["against billed codes", f"held-out {summary.level}s", "PPV (95%)", "sensitivity (95%)"], rows)


def _rate(value: float | None, interval: tuple[float, float] | None) -> str:
    return "no cases" if interval is None else f"{value:.2f} ({interval[0]:.2f} to {interval[1]:.2f})"
