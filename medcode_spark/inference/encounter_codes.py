"""The one definition of an encounter's codes, which cohorts, review and the exports share.

They are the codes that the model assigned, less those that a reviewer rejected, and with those that a reviewer
accepted or added. A code that a guideline rule left out is not among them, whatever its score.
"""

from collections.abc import Iterable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from medcode_spark.manifest import Manifest
from medcode_spark.records import Code

CODE_KEY = ["encounter_id", "system", "code"]
_OF_THIS_CODE = "one -> one.system = system AND one.code = code"
# Results of release 0.2.0 and earlier have no `rulings`. They have denied and relatives' findings among their assigned
# codes, and their flags `not_billable` and `excludes1` were only advice.
_LEFT_OUT = """CASE
    WHEN assigned THEN rulings IS NULL AND arrays_overlap(flags, array('negated', 'family_history'))
    WHEN rulings IS NULL THEN size(array_except(flags, array('not_billable', 'excludes1'))) > 0
    ELSE size(flags) > 0 OR reason IS NOT NULL END"""


def suggested_codes(results: DataFrame, *, evidence: bool = False) -> DataFrame:
    """The model's view of each code, before any review.

    Args:
        results: Rows of the table `results`, at most one for an encounter.
        evidence: Also give each code's evidence, as JSON. It is most of the table's size.

    Returns:
        A row for each suggestion, with `encounter_id`, `system`, `code`, `score`, `threshold`, `flags`, `rank`,
        `reason`, `left_out` (by a rule) and `assigned`, which is never true of a code that is left out.
    """
    fields = ["system", "code", "score", "assigned", *(["evidence"] if evidence else [])]
    suggestions = F.arrays_zip(*(F.col(f"suggestions.{name}").alias(name) for name in fields))
    return (
        results.select("encounter_id", "threshold", "flags", "rulings", F.inline(suggestions))
        .selectExpr(
            *("encounter_id", "threshold", "rulings", *fields),
            f"coalesce(filter(flags, {_OF_THIS_CODE}).flag, array()) AS flags",
            f"get(filter(rulings, {_OF_THIS_CODE}), 0).rank AS rank",
            f"get(filter(rulings, {_OF_THIS_CODE}), 0).reason AS reason",
        )
        .withColumn("left_out", F.expr(_LEFT_OUT))
        .withColumn("assigned", F.expr("assigned AND NOT left_out"))
        .drop("rulings")
    )


def with_decisions(suggested: DataFrame, reviewed: DataFrame) -> DataFrame:
    """Adds the `decision` of `reviewed_codes` to suggestions, and a row for each decided code that is not suggested."""
    decisions = reviewed.select(*CODE_KEY, "decision")
    decided_suggestions = suggested.join(F.broadcast(decisions), CODE_KEY, "semi")
    others = decisions.join(decided_suggestions, CODE_KEY, "anti")
    return suggested.join(F.broadcast(decisions), CODE_KEY, "left").unionByName(others, allowMissingColumns=True)


def is_suggested(min_score: float | None = None) -> Column:
    """For `suggested_codes`: the code is assigned or, with `min_score`, scores that high and is not left out."""
    if min_score is None:
        return F.col("assigned")
    return (F.col("score") >= F.lit(min_score).cast("float")) & ~F.col("left_out")


def is_encounter_code(min_score: float | None = None) -> Column:
    """For `with_decisions`: the code is one of the encounter's. A reviewer's decision outranks the model."""
    return F.coalesce(F.col("decision") != "reject", is_suggested(min_score))


def suggestible(manifest: Manifest, codes: Iterable[Code]) -> set[Code]:
    """Those of `codes` that the model can suggest. Its silence on any other says nothing about the notes."""
    labels, open_systems = set(manifest.labels), manifest.systems if manifest.open_code_set else ()
    return {code for code in codes if code.system in open_systems or code in labels}
