"""Commands that bring data in and query it. Pipelines are imported late, so that `--help` is quick."""

from datetime import date
from typing import Annotated

import typer

from medcode_spark.cli import reports
from medcode_spark.cli.options import JsonOption, LakehouseOption, chosen_lakehouse, date_option, session
from medcode_spark.cli.output import print_json, print_rows, print_table

ingest = typer.Typer(help="Load or refresh a source. Safe to repeat.")
_Folder = Annotated[str, typer.Argument(help="The folder that holds the source's files.")]


@ingest.command()
def table(
    mapping: Annotated[str, typer.Argument(help="A YAML file that maps your tables' columns.")],
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Your own catalog tables, or Delta, Parquet, CSV or JSON Lines files."""
    from medcode_spark.pipelines.ingest import ingest
    from medcode_spark.sources.table import table_source

    place, source = chosen_lakehouse(lakehouse), table_source(mapping)
    (print_json if as_json else reports.show_ingest)(ingest(session(), place, source))


@ingest.command()
def omop(
    path: Annotated[str, typer.Argument(help="A folder of the CDM's tables, or catalog.schema.")],
    systems: Annotated[list[str] | None, typer.Option("--system", help="Load only this ICD system's codes.")] = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """OMOP CDM 5.4: notes, visits and source codes."""
    from medcode_spark.pipelines.ingest import ingest_omop

    place = chosen_lakehouse(lakehouse)
    (print_json if as_json else reports.show_ingest)(ingest_omop(session(), place, path, systems=systems or ()))


@ingest.command()
def mimic4(
    path: _Folder,
    notes: Annotated[str | None, typer.Option(help="MIMIC-IV-Note's folder, if it is elsewhere.")] = None,
    splits: Annotated[list[str] | None, typer.Option(help="A Feather split file of Edin et al.")] = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """MIMIC-IV, with ICD-9 and ICD-10, and MIMIC-IV-Note."""
    from medcode_spark.pipelines.ingest import ingest
    from medcode_spark.sources.mimic4 import mimic4_source

    place, source = chosen_lakehouse(lakehouse), mimic4_source(path, notes, splits or ())
    (print_json if as_json else reports.show_ingest)(ingest(session(), place, source))


@ingest.command()
def codes(
    file: Annotated[str, typer.Argument(help="The release's codes file, order file or tabular XML.")],
    system: Annotated[str, typer.Option(help="ICD10CM, ICD10PCS, ICD9CM or ICD9Proc.")],
    start: Annotated[date, date_option("--from", "The first discharge date that it applies to.")],
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """A CMS release of a code set."""
    from medcode_spark.pipelines.release import ingest_codes

    place = chosen_lakehouse(lakehouse)
    summary = ingest_codes(session(), place, file, system=system, start=start)
    if as_json:
        print_json(summary)
    else:
        print(f"{summary.billable:,} billable {summary.system} codes from {start}; {summary.new_titles:,} new titles.")


@ingest.command()
def mimic3(
    path: _Folder,
    splits: Annotated[str | None, typer.Option(help="A folder of published split files.")] = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """MIMIC-III's CSV files, plain or gzipped."""
    from medcode_spark.pipelines.ingest import ingest
    from medcode_spark.sources.mimic3 import mimic3_source

    place, source = chosen_lakehouse(lakehouse), mimic3_source(path, splits)
    (print_json if as_json else reports.show_ingest)(ingest(session(), place, source))


@ingest.command()
def codiesp(
    path: _Folder,
    language: Annotated[str, typer.Option(help="es or en.")] = "es",
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """The CodiEsp corpus, with its own splits."""
    from medcode_spark.pipelines.ingest import ingest
    from medcode_spark.sources.codiesp import codiesp_source

    place, source = chosen_lakehouse(lakehouse), codiesp_source(path, language)
    (print_json if as_json else reports.show_ingest)(ingest(session(), place, source))


@ingest.command()
def brat(
    path: _Folder,
    system: Annotated[str, typer.Option(help="The codes' system: ICD10CM, ICD10PCS, or a name of your own.")],
    types: Annotated[list[str] | None, typer.Option("--type", help="Load only entities of this type.")] = None,
    titles: Annotated[str | None, typer.Option(help="A file of codes and their titles, with a tab between.")] = None,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """BRAT .txt and .ann files, in train, dev and test folders or in one."""
    from medcode_spark.pipelines.ingest import ingest
    from medcode_spark.sources.brat import brat_source

    place, source = chosen_lakehouse(lakehouse), brat_source(path, system, types or (), titles)
    (print_json if as_json else reports.show_ingest)(ingest(session(), place, source))


def synth(
    folder: Annotated[str, typer.Argument(help="Where to write the files.")],
    admissions: Annotated[int, typer.Option(min=1)] = 1500,
    codes: Annotated[int, typer.Option(min=1, help="Distinct ICD-9 codes.")] = 50,
    words: Annotated[int, typer.Option(min=1, max=1_000_000, help="Mean words an admission.")] = 200,
    vocabulary: Annotated[int, typer.Option(min=1, max=10_000_000, help="Distinct filler words.")] = 3000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a synthetic hospital in MIMIC-III's format."""
    from medcode_spark.synthetic.hospital import write_hospital

    rows = write_hospital(folder, admissions=admissions, codes=codes, words=words, vocabulary=vocabulary, seed=seed)
    if as_json:
        print_json({"folder": folder, "synthetic": True, "rows": rows})
    else:
        print_table(["synthetic file", "rows"], rows.items())


def sql(
    query: Annotated[str, typer.Argument(help="A Spark SQL query. SHOW TABLES lists what it can read.")],
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Query the tables and views, and print CSV."""
    from medcode_spark.pipelines.query import sql

    place = chosen_lakehouse(lakehouse).require()
    print_rows(sql(session(), place, query), as_json=as_json)
