"""Commands that bring data in and query it. Pipelines are imported late, so that `--help` is quick."""

from typing import Annotated

import typer

from medcode_spark.cli import reports
from medcode_spark.cli.options import JsonOption, LakehouseOption, chosen_lakehouse, session
from medcode_spark.cli.output import print_json, print_rows, print_table

ingest = typer.Typer(help="Load or refresh a source. Safe to repeat.")
_Folder = Annotated[str, typer.Argument(help="The folder that holds the source's files.")]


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
