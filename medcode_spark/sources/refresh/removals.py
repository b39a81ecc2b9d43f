"""Refuses an export that would remove or empty so much that it is more likely faulty than right."""

from collections.abc import Callable, Sequence

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from medcode_spark.errors import InputError
from medcode_spark.sources.refresh.records import BILL, TABLES_BY_KIND

_ALWAYS_SMALL, _LARGE_SHARE, _ALWAYS_LARGE = 5, 0.1, 1000
_ADVICE = "Export it again or, if that is right, add --allow-removals."


def refuse_removals(groups: Sequence[Row], source: str, read: Callable[[str], DataFrame]) -> None:
    """`groups` count the changes by their traits, as `plan` does."""
    for kind, table in TABLES_BY_KIND.items():
        own = [group for group in groups if group.kind == kind]
        wiped = [group for group in own if group.by_blank_file]
        # One row with an empty code is how a single bill is cleared.
        if any(group.standing == "blank" or group.records > 1 for group in wiped):
            column = "text" if kind == "note" else "code"
            raise InputError(
                f"{wiped[0].first.file}: the {column} is empty in every row, which would wipe what is stored. {_ADVICE}"
            )
        lacking = sum(group.records for group in own if group.lacking)
        removed = lacking + sum(group.records for group in own if group.emptied and group.standing != "blank")
        if removed > _ALWAYS_SMALL or lacking > 1:
            stored = _stored_count(read(table), kind, source)
            if is_large_removal(removed, stored):
                raise InputError(
                    f"The export would remove {removed:,} of the {stored:,} {kind}s that are stored for {source}. "
                    + _ADVICE
                )


def is_large_removal(removed: int, stored: int) -> bool:
    return removed >= stored or removed > max(_ALWAYS_SMALL, min(_LARGE_SHARE * stored, _ALWAYS_LARGE))


def _stored_count(rows: DataFrame, kind: str, source: str) -> int:
    """Rows from before format 4 may be this source's, so they count."""
    own = F.coalesce("source", F.lit(source)) == source
    if kind == "note":
        return rows.where(own).count()
    return rows.where(own | F.array_contains("other_sources", source)).select(BILL).distinct().count()
