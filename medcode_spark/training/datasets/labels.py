"""Which codes a model learns, and which encounters count as labelled for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.codes.catalogue import catalogue
from medcode_spark.codes.systems import parse_code, revision_of, system_named
from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.cases import as_case, corrected
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.records import Case, Code

_HOLDOUT_ONE_IN = 10


@dataclass(frozen=True, repr=False)
class LabelSet:
    systems: tuple[str, ...]
    labels: tuple[Code, ...]
    counts: tuple[int, ...]
    """How many training encounters have each label."""
    titles: tuple[str | None, ...]
    unseen: tuple[Code, ...]
    """Codes that only the held-out encounters have."""

    def with_new(self, names: Sequence[str], titles: DataFrame) -> "LabelSet":
        """Adds codes, each written `SYSTEM:CODE`, that have a title and perhaps no example."""
        own = {Code(row.system, row.code): row.title for row in titles.collect()}
        new = {}
        for name in names:
            system, _, written = name.partition(":")
            code = parse_code(system_named(system), written)
            if code is None or code.system not in self.systems:
                raise MedcodeError(f"new_codes: {name} is not SYSTEM:CODE with a code of {' or '.join(self.systems)}.")
            listed = catalogue(code.system).get(code)
            if not (title := own.get(code) or (listed and listed.title)):
                raise MedcodeError(f"new_codes: {name} has no title to learn from. Load the release that has it.")
            if code not in self.labels:
                new[code] = title
        return LabelSet(
            self.systems,
            labels=(*self.labels, *new),
            counts=self.counts + (0,) * len(new),
            titles=(*self.titles, *new.values()),
            unseen=tuple(code for code in self.unseen if code not in new),
        )


def with_roles(encounters: DataFrame, splits: Sequence[str]) -> DataFrame:
    """The encounters that training uses, each with the `role` train, dev or background."""
    chosen, split = F.col("split").isin(*splits), F.col("split")
    if "dev" in splits:
        held_out = chosen & (F.pmod(F.xxhash64("patient_id", F.lit("holdout")), F.lit(_HOLDOUT_ONE_IN)) == 0)
    else:
        held_out = split == "dev"
    role = F.when(held_out, "dev").when(chosen, "train").when(split == "background", "background")
    return encounters.withColumn("role", role).where("role IS NOT NULL")


def training_codes(snapshot: Snapshot, use_decisions: bool) -> DataFrame:
    billed = snapshot["billed_codes"]
    return corrected(billed, snapshot["reviewed_codes"]) if use_decisions else billed


def collect_cases(encounters: DataFrame) -> list[Case]:
    return sorted(map(as_case, encounters.collect()), key=lambda case: case.encounter.encounter_id)


def choose_labels(
    encounters: DataFrame, billed: DataFrame, titles: DataFrame, systems: Sequence[str] | None
) -> LabelSet:
    """`encounters` has a `role` of train or dev."""
    rows = sorted(
        billed.join(encounters, "encounter_id")
        .groupBy("system", "code")
        .agg(F.count_if(F.col("role") == "train").alias("uses"))
        .join(titles, ["system", "code"], "left")
        .collect()
    )
    present = sorted({row.system for row in rows if row.uses})
    if not present:
        raise MedcodeError("No training encounter has both text and billed codes. Check `splits` and `categories`.")
    if missing := sorted(set(systems or ()) - set(present)):
        raise MedcodeError(f"No training encounter has {missing[0]} codes. They have: {', '.join(present)}.")
    chosen = tuple(systems or present)
    if len({revision_of(system) for system in chosen}) > 1:
        example = ",".join(system for system in chosen if system in revision_of(chosen[0]))
        raise MedcodeError(
            f"One model cannot learn {', '.join(chosen)} together: no stay is billed in all of them. "
            f"Choose, as in --set systems=[{example}]."
        )
    trained = [row for row in rows if row.system in chosen and row.uses]
    return LabelSet(
        chosen,
        labels=tuple(Code(row.system, row.code) for row in trained),
        counts=tuple(row.uses for row in trained),
        titles=tuple(row.title for row in trained),
        unseen=tuple(Code(row.system, row.code) for row in rows if row.system in chosen and not row.uses),
    )


def labelled(encounters: DataFrame, billed: DataFrame, systems: Sequence[str]) -> DataFrame:
    """An encounter with no code of the model's ICD revision is unlabelled, not negative."""
    revision = [member for system in systems for member in revision_of(system)]
    return encounters.join(billed.where(F.col("system").isin(revision)), "encounter_id", "semi")


def with_gold(encounters: DataFrame, billed: DataFrame, codes: Sequence[Code]) -> DataFrame:
    """Adds `gold`: the positions in `codes` of the encounter's billed codes."""
    numbered = pd.DataFrame(list(codes), columns=["system", "code"]).reset_index()
    positions = billed.sparkSession.createDataFrame(numbered, "index int, system string, code string")
    gold = (
        billed.join(F.broadcast(positions), ["system", "code"])
        .groupBy("encounter_id")
        .agg(F.sort_array(F.collect_list("index")).alias("gold"))
    )
    return encounters.join(gold, "encounter_id", "left").withColumn("gold", F.coalesce("gold", F.array()))
