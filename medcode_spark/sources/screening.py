"""Checks on a whole export, which no single row or task can make."""

import re
from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.codes.titles import cms_titles
from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import located

ROWS_THAT_SHOW_A_BLANK_COLUMN = 10
_NUMBER = r"^\d+(\.\d+)?$"


def refuse_spoilt_columns(staged: DataFrame) -> None:
    is_note, number = F.col("kind") == "note", F.when(F.col("written").rlike(_NUMBER), F.array("system", "written"))
    files = staged.groupBy("file").agg(
        F.count_if(is_note).alias("notes"),
        F.sum("text_length").alias("chars"),
        F.count_if(F.expr("kind = 'no_code' AND rank IS NOT NULL")).alias("gaps"),
        F.count_if(F.expr("kind IN ('code', 'other_system')")).alias("codes"),
        F.collect_set(number).alias("numbers"),
    )
    for file, notes, chars, gaps, codes, numbers in sorted(files.collect()):
        for column, rows, filled in (("text", notes, chars), ("code", gaps, codes)):
            if rows >= ROWS_THAT_SHOW_A_BLANK_COLUMN and not filled:
                raise blank_column(file, f"the {column}")
        if spoilt := spoilt_numbers([(system, written) for system, written in numbers]):
            raise InputError(
                f"{file}: the code {spoilt[0]} looks like {spoilt[1]} after a spreadsheet made it a number and changed "
                "its zeros. Export the column as text or, if the codes are right, set `codes_as_written: true` in a "
                "mapping for `ingest table`."
            )


def blank_column(file: object, column: str) -> InputError:
    return InputError(f"{file}: {column} is empty in every row, which would wipe what is stored. Export it again.")


def spoilt_numbers(codes: Collection[tuple[str, str]]) -> tuple[str, str] | None:
    """A code that is not billable but would be with other zeros, unless another code shows that zeros were kept.

    0389, septicaemia, becomes 389, hearing loss; 250.00 becomes 250; and pandas makes 486.0 of 486.
    """
    suspects = []
    for system, written in sorted(codes):
        billable, digits = cms_titles(system), written.replace(".", "")
        if digits in billable:
            if re.match(r"0|.*\.\d0$", written):
                return None
            continue
        dotted = any("." in other for _, other in codes)
        padded = [f"{'0' * count}{digits}" for count in (1, 2)] if "." not in written else [digits.removesuffix("0")]
        padded += [f"{digits}{'0' * count}" for count in (1, 2) if dotted]
        suspects += [(written, code) for code in padded if code in billable]
    return suspects[0] if suspects else None


def count_oddities(staged: DataFrame) -> dict[str, int]:
    """Counts of what loads but deserves a look. Raises if an encounter's patient is in doubt."""
    is_note, listed = F.col("kind") == "note", F.max(F.col("kind") == "encounter")
    by_encounter = (
        staged.where(
            "patient_id IS NOT NULL AND kind NOT IN ('patient', 'merge', 'marked_as_error', 'earlier_version')"
        )
        .groupBy("encounter_id")
        .agg(
            F.count_if(is_note).alias("notes"),
            F.count_if(is_note & (F.col("text_length") == 0)).alias("empty"),
            (F.min("patient_id") != F.max("patient_id")).alias("disputed"),
            listed.alias("listed"),
            F.min(F.struct("patient_id", "file", "line")).alias("first"),
            F.max(F.struct("patient_id", "file", "line")).alias("last"),
        )
    )
    disputed = F.col("disputed") & F.col("encounter_id").isNotNull()
    counts = (
        by_encounter.agg(
            F.sum(F.when(F.col("encounter_id").isNull(), F.col("notes"))).alias("notes_without_encounter"),
            F.sum("empty").alias("notes_without_text"),
            F.count_if(disputed).alias("encounters_with_rows_of_another_patient"),
            F.min(F.when(disputed & ~F.col("listed"), F.struct("first", "last"))).alias("doubt"),
        )
        .collect()[0]
        .asDict()
    )
    if doubt := counts.pop("doubt"):
        first, last = doubt
        raise InputError(
            f"{located(first.file, first.line)} and {located(last.file, last.line)} give one encounter "
            "to two patients. Correct one of them."
        )
    return {name: count or 0 for name, count in counts.items()}
