"""Loads a CMS release: its titles into the lakehouse, and its rules beside it."""

from dataclasses import dataclass
from datetime import date

import pandas as pd
from pyspark.sql import SparkSession

from medcode_spark.codes.releases import store_release
from medcode_spark.codes.systems import icd_system
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.lakehouse.titles import add_titles
from medcode_spark.sources.release_files import read_release
from medcode_spark.storage import Location, PathLike, scratch


@dataclass(frozen=True)
class ReleaseSummary:
    system: str
    start: date
    billable: int
    exclusions: int
    new_titles: int


def ingest_codes(
    spark: SparkSession, lakehouse: LakehouseLike, file: PathLike, *, system: str, start: date
) -> ReleaseSummary:
    """Loads a release of a code set, which then decides what is billable while it is in force.

    Args:
        spark: The session.
        lakehouse: The lakehouse that keeps the release.
        file: CMS's codes file, its order file, or ICD-10-CM's tabular XML.
        system: ICD9CM, ICD9Proc, ICD10CM or ICD10PCS.
        start: Its first day. It is in force until the next release, or until that fiscal year ends.

    Returns:
        How many billable codes, Excludes1 pairs and new titles it has.
    """
    place, system = Lakehouse.at(lakehouse), icd_system(system)
    entries, exclusions = read_release(Location.of(file), system)
    billable = [code.code.replace(".", "") for code, entry in entries.items() if entry.billable]
    place.files.make_folder(close_if_empty=True)
    with scratch(place.scratch):
        (tables := Tables(spark, place)).create()
        titles = pd.DataFrame(
            [(*code, entry.title) for code, entry in entries.items()], columns=["system", "code", "title"]
        )
        added = add_titles(tables, titles)
        store_release(place.releases, system, start, billable, exclusions)
    return ReleaseSummary(system, start, len(billable), len(exclusions), added)
