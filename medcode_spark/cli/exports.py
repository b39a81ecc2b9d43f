"""Commands that write results for other systems."""

from typing import TYPE_CHECKING, Annotated

import typer

from medcode_spark.cli.options import JsonOption, LakehouseOption, ModelArgument, chosen_lakehouse, session
from medcode_spark.cli.output import print_json, print_table
from medcode_spark.defaults import OMOP_FIRST_ID, OMOP_FORMAT, SPLIT

if TYPE_CHECKING:
    from medcode_spark.pipelines.export import Export

export = typer.Typer(help="Write results in another format.")
_Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files of the same names.")]


@export.command()
def suggestions(
    file: Annotated[str, typer.Argument(help="A .csv or .parquet file.")],
    min_score: Annotated[float | None, typer.Option(min=0, max=1, help="Default: the assigned codes.")] = None,
    cohort: Annotated[str | None, typer.Option(help="Only this cohort's members: NAME or NAME/version.")] = None,
    overwrite: _Overwrite = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Each encounter's codes, after reviewers' decisions, with a row for each code."""
    from medcode_spark.pipelines.export import export_suggestions

    place = chosen_lakehouse(lakehouse).require()
    result = export_suggestions(session(), place, file, min_score=min_score, cohort=cohort, overwrite=overwrite)
    (print_json if as_json else _show)(result)


@export.command()
def omop(
    folder: Annotated[str, typer.Argument(help="Where to write the tables.")],
    cohorts: Annotated[list[str] | None, typer.Option("--cohort", help="Default: each one's latest version.")] = None,
    vocabulary: Annotated[str | None, typer.Option(help="Athena's folder, for the concept ids.")] = None,
    first_id: Annotated[int, typer.Option(min=1, max=2**31 - 1, help="The first row and cohort id.")] = OMOP_FIRST_ID,
    file_format: Annotated[str, typer.Option("--format", help="csv or parquet.")] = OMOP_FORMAT,
    overwrite: _Overwrite = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """NOTE_NLP, COHORT and COHORT_DEFINITION of OMOP CDM 5.4. NOTE_NLP quotes the notes."""
    from medcode_spark.pipelines.export import export_omop

    place = chosen_lakehouse(lakehouse).require()
    result = export_omop(
        session(),
        place,
        folder,
        cohorts=cohorts or (),
        vocabulary=vocabulary,
        first_id=first_id,
        file_format=file_format,
        overwrite=overwrite,
    )
    (print_json if as_json else _show)(result)


@export.command()
def codiesp(
    model: ModelArgument,
    folder: Annotated[str, typer.Argument(help="Where to write the D, P and X files.")],
    split: Annotated[str, typer.Option(help="The split to code.")] = SPLIT,
    assigned_only: Annotated[bool, typer.Option("--assigned-only", help="For F1, not MAP: no ranked tail.")] = False,
    overwrite: _Overwrite = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Code one split and write CodiEsp submission files."""
    from medcode_spark.experiments.codiesp_export import export_codiesp

    place = chosen_lakehouse(lakehouse).require()
    summary = export_codiesp(
        session(), place, model, folder, split=split, assigned_only=assigned_only, overwrite=overwrite
    )
    if as_json:
        print_json(summary)
    else:
        print_table(["file", "rows"], summary.rows.items())


def _show(result: "Export") -> None:
    print_table(["file", "rows"], result.rows.items())
    for cause, count in result.left_out.items():
        if count:
            print(f"Suggestions left out, {cause.replace('_', ' ')}: {count:,}")
