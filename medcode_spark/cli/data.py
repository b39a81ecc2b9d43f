"""Commands that bring data in and query it. Pipelines are imported late, so that `--help` is quick."""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from medcode_spark import defaults
from medcode_spark.cli.options import JsonOption, LakehouseOption, chosen_lakehouse, date_option, session
from medcode_spark.cli.output import print_counts, print_json, print_rows, print_table

if TYPE_CHECKING:
    from medcode_spark.pipelines.ingest import IngestSummary

# These commands pass no session, so that a wrong path is refused before Spark has started.
ingest = typer.Typer(help="Load or refresh a source. Safe to repeat.")
_Folder = Annotated[str, typer.Argument(help="The folder that holds the source's files.")]
_Name = Annotated[str | None, typer.Option(help="The source's name, if you load several of this format.")]
_IdPrefix = Annotated[str | None, typer.Option(help="Put before every id, to keep them apart from another source's.")]
_AllowOlder = Annotated[bool, typer.Option("--allow-older", help="Let an older export undo a newer one.")]
_AllowRemovals = Annotated[bool, typer.Option("--allow-removals", help="Let it remove or empty many notes or bills.")]


def _show_ingest(summary: "IngestSummary", *, as_json: bool) -> None:
    if as_json:
        print_json(summary)
        return
    print_counts("file", summary.files)
    print_counts("table", summary.tables)
    for label, count in (
        ("Notes without encounter", summary.notes_without_encounter),
        ("Notes without text", summary.notes_without_text),
        ("Encounters with rows of another patient", summary.encounters_with_rows_of_another_patient),
        ("Changes held back", summary.held_back),
        ("Notes and bills kept, though the export has them blank", summary.kept_despite_blanks),
    ):
        if count:
            print(f"{label}: {count:,}")
    if summary.older_because:
        print(f"The export was taken for an older one, and could only add rows: {summary.older_because}.")
    if summary.linked_to_erased:
        print(f"These may be an erased patient's other ids. If so, erase them: {', '.join(summary.linked_to_erased)}")


@ingest.command()
def table(
    mapping: Annotated[str, typer.Argument(help="A YAML file that maps your tables' columns.")],
    allow_older: _AllowOlder = False,
    allow_removals: _AllowRemovals = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Your own catalog tables or files, by a mapping of their columns."""
    from medcode_spark.pipelines.ingest import ingest_table

    summary = ingest_table(
        None, chosen_lakehouse(lakehouse), mapping, allow_older=allow_older, allow_removals=allow_removals
    )
    _show_ingest(summary, as_json=as_json)


@ingest.command()
def fhir(
    path: _Folder,
    name: _Name = None,
    id_prefix: _IdPrefix = None,
    allow_older: _AllowOlder = False,
    allow_removals: _AllowRemovals = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """A FHIR R4 bulk export: NDJSON files, plain or gzipped."""
    from medcode_spark.pipelines.ingest import ingest_fhir

    summary = ingest_fhir(
        None,
        chosen_lakehouse(lakehouse),
        path,
        name=name,
        id_prefix=id_prefix,
        allow_older=allow_older,
        allow_removals=allow_removals,
    )
    _show_ingest(summary, as_json=as_json)


@ingest.command()
def omop(
    path: Annotated[str, typer.Argument(help="A folder of the CDM's tables, or catalog.schema.")],
    systems: Annotated[list[str] | None, typer.Option("--system", help="Load only this ICD system's codes.")] = None,
    name: _Name = None,
    id_prefix: _IdPrefix = None,
    allow_older: _AllowOlder = False,
    allow_removals: _AllowRemovals = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """OMOP CDM 5.4: notes, visits and source codes."""
    from medcode_spark.pipelines.ingest import ingest_omop

    summary = ingest_omop(
        None,
        chosen_lakehouse(lakehouse),
        path,
        systems=systems or (),
        name=name,
        id_prefix=id_prefix,
        allow_older=allow_older,
        allow_removals=allow_removals,
    )
    _show_ingest(summary, as_json=as_json)


@ingest.command()
def mimic3(
    path: _Folder,
    splits: Annotated[str | None, typer.Option(help="A folder of published split files.")] = None,
    allow_older: _AllowOlder = False,
    allow_removals: _AllowRemovals = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """MIMIC-III's CSV files, plain or gzipped."""
    from medcode_spark.pipelines.ingest import ingest_mimic3

    summary = ingest_mimic3(
        None, chosen_lakehouse(lakehouse), path, splits=splits, allow_older=allow_older, allow_removals=allow_removals
    )
    _show_ingest(summary, as_json=as_json)


@ingest.command()
def mimic4(
    path: _Folder,
    notes: Annotated[str | None, typer.Option(help="MIMIC-IV-Note's folder, if it is elsewhere.")] = None,
    splits: Annotated[list[str] | None, typer.Option(help="A Feather split file of Edin et al.")] = None,
    allow_older: _AllowOlder = False,
    allow_removals: _AllowRemovals = False,
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """MIMIC-IV, with ICD-9 and ICD-10, and MIMIC-IV-Note."""
    from medcode_spark.pipelines.ingest import ingest_mimic4

    summary = ingest_mimic4(
        None,
        chosen_lakehouse(lakehouse),
        path,
        notes=notes,
        splits=splits or (),
        allow_older=allow_older,
        allow_removals=allow_removals,
    )
    _show_ingest(summary, as_json=as_json)


@ingest.command()
def codiesp(
    path: _Folder,
    language: Annotated[str, typer.Option(help="es or en.")] = "es",
    lakehouse: LakehouseOption = None,
    as_json: JsonOption = False,
) -> None:
    """The CodiEsp corpus, with its own splits."""
    from medcode_spark.pipelines.ingest import ingest_codiesp

    summary = ingest_codiesp(None, chosen_lakehouse(lakehouse), path, language=language)
    _show_ingest(summary, as_json=as_json)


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
    from medcode_spark.pipelines.ingest import ingest_brat

    summary = ingest_brat(None, chosen_lakehouse(lakehouse), path, system=system, types=types or (), titles=titles)
    _show_ingest(summary, as_json=as_json)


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


def synth(
    folder: Annotated[str, typer.Argument(help="Where to write the files.")],
    admissions: Annotated[int, typer.Option(min=1)] = defaults.SYNTH_ADMISSIONS,
    codes: Annotated[int, typer.Option(min=1, help="Distinct ICD-9 codes.")] = defaults.SYNTH_CODES,
    words: Annotated[int, typer.Option(min=1, max=1_000_000, help="Mean words an admission.")] = defaults.SYNTH_WORDS,
    vocabulary: Annotated[
        int, typer.Option(min=1, max=10_000_000, help="Distinct filler words.")
    ] = defaults.SYNTH_VOCABULARY,
    seed: Annotated[int, typer.Option(min=0)] = defaults.SYNTH_SEED,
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
