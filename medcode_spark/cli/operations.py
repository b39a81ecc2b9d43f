"""Commands for running it every night."""

import sys
from contextlib import redirect_stdout
from datetime import date
from typing import Annotated

import typer

from medcode_spark.cli import reports
from medcode_spark.cli.options import (
    JsonOption,
    LakehouseOption,
    MinScoreOption,
    ModelArgument,
    chosen_lakehouse,
    date_option,
    session,
)
from medcode_spark.cli.output import print_json, print_rows, print_table
from medcode_spark.defaults import MAX_FAILURE_RATE, PROMOTION_METRIC
from medcode_spark.errors import MedcodeError


def code(
    model: ModelArgument,
    backfill: Annotated[bool, typer.Option("--backfill", help="Also recode what another model coded.")] = False,
    since: Annotated[date | None, date_option("--from", "Only stays discharged on or after this day.")] = None,
    until: Annotated[date | None, date_option("--to", "Only stays discharged on or before this day.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count what is due, and change nothing.")] = False,
    min_score: MinScoreOption = None,
    part_chars: Annotated[int | None, typer.Option(min=1, help="Commit after this much text.")] = None,
    allow_unreadable: Annotated[bool, typer.Option("--allow-unreadable", help="Code text of unknown words.")] = False,
    max_failure_rate: Annotated[
        float, typer.Option(min=0, max=1, help="Above it, the exit status is 1.")
    ] = MAX_FAILURE_RATE,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """The nightly job: code the encounters that are new or changed."""
    from medcode_spark.pipelines.code import code

    place = chosen_lakehouse(lakehouse).require()
    summary = code(
        session(download=False),
        place,
        model,
        backfill=backfill,
        since=since,
        until=until,
        dry_run=dry_run,
        min_score=min_score,
        part_chars=part_chars,
        allow_unreadable=allow_unreadable,
        max_failure_rate=max_failure_rate,
    )
    (print_json if as_json else reports.show_coding)(summary)
    if summary.status == "too_many_failures":
        hint = " The model knows too few of their words: is it for this language?" if summary.unreadable else ""
        raise MedcodeError(
            f"{summary.failed:,} encounters failed and {summary.unreadable:,} were unreadable, which is above "
            f"--max-failure-rate {max_failure_rate}.{hint} The others are stored; `coded_encounters` lists these."
        )


def runs(
    last: Annotated[int, typer.Option(min=1, help="How many to list.")] = 20,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the coding runs, latest first."""
    from medcode_spark.pipelines.runs import runs

    place = chosen_lakehouse(lakehouse).require()
    listed = runs(session(), place).limit(last)
    if as_json:
        print_rows(listed, as_json=True)
    else:
        reports.show_runs([row.asDict() for row in listed.collect()])


def promote(
    model: Annotated[str, typer.Argument(help="The candidate: NAME/version, or NAME for its latest.")],
    split: Annotated[str | None, typer.Option(help="Default: test, or dev where there is none.")] = None,
    metric: Annotated[str, typer.Option(help="What must not be worse.")] = PROMOTION_METRIC,
    rollback: Annotated[bool, typer.Option("--rollback", help="Undo this name's last promotion.")] = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a version the champion if it is no worse on held-out patients."""
    from medcode_spark.pipelines.promote import promote, roll_back

    place = chosen_lakehouse(lakehouse).require()
    if rollback:
        champion = roll_back(place, model)
        print_json({"champion": champion}) if as_json else print(f"{champion} is the champion again.")
        return
    result = promote(session(), place, model, split=split, metric=metric)
    (print_json if as_json else reports.show_promotion)(result)
    if not result.promoted:
        raise MedcodeError(f"{result.candidate} is worse than {result.champion}, which stays the champion.")


def erase(
    patient: Annotated[str, typer.Option(help="The patient's id.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove a patient from every table and its old files, and keep them out."""
    from medcode_spark.pipelines.erase import erase

    place = chosen_lakehouse(lakehouse).require()
    if not yes:
        with redirect_stdout(sys.stderr):
            reports.show_erasure(erase(session(), place, patient, dry_run=True))
            print("This cannot be undone. Erase? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise MedcodeError("Nothing was erased. Answer yes, or give --yes.")
    (print_json if as_json else reports.show_erasure)(erase(session(), place, patient))


def split(
    dev_from: Annotated[date | None, date_option("--dev-from", "Patients first seen from this day on are dev.")] = None,
    test_from: Annotated[date | None, date_option("--test-from", "And from this day on, test.")] = None,
    by_patient: Annotated[bool, typer.Option("--by-patient", help="Go back to the hash of the patient's id.")] = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Split the encounters by date, now and in later ingests."""
    from medcode_spark.pipelines.split import split

    if bool(dev_from) == by_patient:
        raise MedcodeError("Give either --dev-from DATE or --by-patient.")
    place = chosen_lakehouse(lakehouse).require()
    counts = split(session(), place, dev_from=dev_from, test_from=test_from)
    print_json(counts) if as_json else print_table(["split", "encounters"], counts.items())
