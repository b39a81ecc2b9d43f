"""Writes a model's results for one split as CodiEsp submission files."""

import json
import re
from dataclasses import dataclass

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from medcode_spark.codes.systems import PROCEDURE_SYSTEMS
from medcode_spark.defaults import SPLIT
from medcode_spark.errors import MedcodeError
from medcode_spark.evaluation.task import DEPTH, worth_ranking
from medcode_spark.experiments.codiesp_files import code_line, mention_line
from medcode_spark.inference.udfs import with_suggestions
from medcode_spark.inference.worker import Options
from medcode_spark.lakehouse.encounters import ARROW_BATCH_LIMITS, task_count, with_lengths, with_notes
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.session import session_settings
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.manifest import copy_model, read_manifest
from medcode_spark.records import Code, Evidence
from medcode_spark.registry.lookup import resolve_model
from medcode_spark.sources.codiesp import CODE_TABLES
from medcode_spark.storage import Location, PathLike

_PLAIN_ID = re.compile(r"\w[^\t\r\n]*")  # neither a second cell nor a spreadsheet's formula


@dataclass(frozen=True)
class ExportSummary:
    model: str
    cases: int
    rows: dict[str, int]
    """By file."""


def export_codiesp(
    spark: SparkSession,
    lakehouse: LakehouseLike,
    model: PathLike,
    folder: PathLike,
    *,
    split: str = SPLIT,
    assigned_only: bool = False,
    overwrite: bool = False,
) -> ExportSummary:
    """Write a split's CodiEsp files. D and P rank each case's codes, and X has the assigned ones with evidence.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        model: `NAME`, `NAME@alias`, `NAME/version` or a model's folder.
        folder: Where the three files go.
        split: The split to code.
        assigned_only: Leave unassigned codes out of D and P, which suits F1 and not MAP.
        overwrite: Replace files of the same names.

    Returns:
        The number of cases, and of rows in each file.
    """
    place = Lakehouse.at(lakehouse).require()
    files = {letter: Location.of(folder) / f"{split}{letter}.tsv" for letter in "DPX"}
    if not overwrite and (taken := [file for file in files.values() if file.exists()]):
        raise MedcodeError(f"{taken[0]} exists, and the gold files have that name. Give a new folder or --overwrite.")
    name, saved = resolve_model(model, place)
    manifest = read_manifest(saved)
    categories = manifest.categories
    snapshot = Tables(spark, place).snapshot(["notes", "encounters"])
    cases = with_lengths(snapshot["encounters"].where(F.col("split") == split), snapshot["notes"], categories)
    count, chars = cases.agg(F.count("*"), F.sum("chars")).collect()[0]
    if not count:
        raise MedcodeError(f"No encounter in the split {split!r} has text. Check --split.")
    inputs = with_notes(cases.select("encounter_id"), snapshot["notes"], categories, task_count(spark, chars))
    with session_settings(spark, ARROW_BATCH_LIMITS):
        results = sorted(with_suggestions(inputs, copy_model(saved, place.models), Options(0, plain=True)).collect())

    lines: dict[str, list[str]] = {letter: [] for letter in files}
    for result in results:
        if result.status == "failed" or not _PLAIN_ID.fullmatch(result.encounter_id):
            cause = f"coding it failed with {result.error}" if result.error else "its id is not plain text"
            raise MedcodeError(f"Case {result.encounter_id!r} cannot be exported: {cause}.")
        for letter, system in CODE_TABLES.items():
            own = [found for found in result.suggestions if (found.system in PROCEDURE_SYSTEMS) == (letter == "P")]
            ranked = [found for found in own if found.assigned or not assigned_only][:DEPTH]
            codes = [Code(found.system, found.code) for found in ranked]
            submitted = worth_ranking(codes, [found.score for found in ranked], manifest.least_total)
            lines[letter] += [code_line(result.encounter_id, code.code) for code in submitted]
            for found in own:
                for best in json.loads(found.evidence)[:1] if found.assigned else ():
                    lines["X"].append(mention_line(result.encounter_id, found.code, system, Evidence(**best)))
    for letter, file in files.items():
        file.write_bytes("".join(lines[letter]).encode())
    return ExportSummary(name, count, {file.uri: len(lines[letter]) for letter, file in files.items()})
