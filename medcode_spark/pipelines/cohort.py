"""Builds a cohort from its definition and freezes it, or opens a frozen one."""

import hashlib
import os
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from medcode_spark.cohorts.code_sets import CodeBook, code_sets
from medcode_spark.cohorts.definition import Definition
from medcode_spark.cohorts.findings import match_rules, model_states
from medcode_spark.cohorts.selection import attrition, candidates, members_of
from medcode_spark.cohorts.store import REFERENCE, Cohort, CohortSummary, freeze, open_cohort, stored_cohort
from medcode_spark.cohorts.validity import validity
from medcode_spark.errors import MedcodeError
from medcode_spark.inference.encounter_codes import suggestible
from medcode_spark.lakehouse.lineage import training_patients
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.lakehouse.tables import Snapshot, Tables, materialised
from medcode_spark.manifest import Manifest, read_manifest
from medcode_spark.progress import log
from medcode_spark.records import Code
from medcode_spark.registry.lookup import resolve_model
from medcode_spark.settings import read_definition
from medcode_spark.storage import PathLike, scratch

DefinitionLike = PathLike | Mapping[str, Any]
# Part of the fingerprint. Raise it when the same inputs come to give other members, so that no stored cohort is reused.
_SELECTION_VERSION = 2


def cohort(spark: SparkSession, lakehouse: LakehouseLike, definition: DefinitionLike) -> DataFrame:
    """Build a cohort and freeze it, or open a frozen one.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        definition: A YAML file, a dictionary with the same keys, or a stored `NAME` or `NAME/version`.

    Returns:
        A row for each member, with its index encounter and the `reason` that it is in.

    Example:
        >>> medcode.cohort(spark, "lake", {"name": "heart-failure", "include": {"codes": {"ICD10CM": "I50*"}}})
    """
    return build_cohort(spark, lakehouse, definition).members


def build_cohort(spark: SparkSession, lakehouse: LakehouseLike, definition: DefinitionLike) -> Cohort:
    """As `cohort`, with the counts too. A new version is stored unless nothing has changed since the last.

    Args:
        spark: The session.
        lakehouse: A folder, a storage URI or `catalog.schema`.
        definition: A YAML file, a dictionary with the same keys, or a stored `NAME` or `NAME/version`.

    Returns:
        The `members`, their `summary` with attrition, coverage and validity, and `sample` for chart review.
    """
    tables = Tables(spark, Lakehouse.at(lakehouse).require())
    if isinstance(definition, str) and REFERENCE.fullmatch(definition) and not os.path.isfile(definition):
        return open_cohort(tables, definition)
    chosen, folder = read_definition(Definition, definition, "cohort")
    rules = chosen.rules
    modelled = {number: rule.name for number, rule in enumerate(rules) if rule.uses_model}
    with scratch(tables.lakehouse.scratch) as work:
        snapshot = tables.snapshot(_tables_read(chosen))
        model, manifest = _model(snapshot, chosen) if modelled else (None, None)
        book = _code_book(snapshot, manifest)
        sets = code_sets(chosen, folder, book)
        codes, digest = [sorted(code_set.codes) for code_set in sets], manifest.digest if manifest else None
        inputs = _SELECTION_VERSION, chosen, codes, digest, snapshot.versions
        fingerprint = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
        if (last := stored_cohort(tables, chosen.name)) and last.summary.fingerprint == fingerprint:
            return last

        log.info("Building the cohort %s", chosen.name)
        _check_people(snapshot, chosen)
        states = materialised(model_states(snapshot, manifest), work / "states") if manifest else None
        scorable = [suggestible(manifest, code_set.codes) if manifest else set() for code_set in sets]
        if states:
            _check_model(chosen, scorable, states)
        findings = materialised(match_rules(snapshot, chosen, sets, scorable, states), work / "findings")
        tested = materialised(candidates(findings, snapshot["patients"], chosen), work / "candidates")
        steps, members = attrition(findings, tested, chosen, sets), members_of(tested)
        statuses = sorted(findings.where("in_scope").groupBy("rule", "status").count().collect())
        summary = CohortSummary(
            name=chosen.name,
            version=last.summary.version + 1 if last else 1,
            cohort_id=uuid.uuid4().hex,
            fingerprint=fingerprint,
            level=chosen.level,
            patients=steps[-1].patients,
            encounters=steps[-1].encounters,
            predicted=members.where("predicted").count() if manifest else 0,
            attrition=steps,
            coverage={
                rule.name: {status: count for own, status, count in statuses if own == number}
                for number, rule in enumerate(rules)
            },
            model=model,
            model_digest=digest,
            table_versions=dict(snapshot.versions),
            codes_the_model_lacks={
                name: sorted(map(" ".join, (sets[number].codes & book.billed) - scorable[number]))
                for number, name in modelled.items()
            },
            validity=validity(findings, training_patients(tables, manifest), chosen.level, modelled)
            if manifest
            else {},
            synthetic=not snapshot["encounters"].where("source = 'synthetic'").isEmpty(),
        )
        return freeze(tables, summary, chosen, members)


def _tables_read(definition: Definition) -> list[str]:
    """Only these are pinned, so a change to any other table makes no new version of the cohort."""
    names = ["encounters", "billed_codes", "patients"]
    if any(rule.uses_model for rule in definition.rules):
        names += ["notes", "results"]
    if any(rule.source != "billed" for rule in definition.rules):
        names.append("decisions")
    return names


def _model(snapshot: Snapshot, definition: Definition) -> tuple[str, Manifest]:
    """The name and manifest of the cohort's model: by default, the one that gave most of the current results."""
    place = snapshot.tables.lakehouse
    if definition.model:
        name, folder = resolve_model(definition.model, place)
        return name, read_manifest(folder)
    counts = snapshot["coded_encounters"].groupBy("model_digest").agg(F.count("*"), F.max("coded_at")).collect()
    if not counts:
        raise MedcodeError("Nothing is coded yet, so there are no suggestions. Run `medcode code` first.")
    digest = max(counts, key=lambda row: row[1:])[0]
    runs = snapshot.tables.read("run_log").where(F.col("model_digest") == digest)
    return runs.agg(F.max_by("model", "started_at")).collect()[0][0] or digest, read_manifest(place.models / digest)


def _code_book(snapshot: Snapshot, manifest: Manifest | None) -> CodeBook:
    billed, titled = (snapshot[name].select("system", "code").distinct() for name in ("billed_codes", "code_titles"))
    rows = billed.withColumn("billed", F.lit(True)).unionByName(titled, allowMissingColumns=True).collect()
    others = [*(Code(*row[:2]) for row in rows), *(manifest.labels if manifest else ())]
    return CodeBook([Code(*row[:2]) for row in rows if row.billed], others)


def _check_people(snapshot: Snapshot, definition: Definition) -> None:
    for key, column in {"age": "born_at", "sex": "sex"}.items():
        if getattr(definition, key) and snapshot["patients"].where(F.col(column).isNotNull()).isEmpty():
            raise MedcodeError(f"The cohort has a rule on {key}, and no patient's is known. Ingest the patients too.")


def _check_model(definition: Definition, scorable: Sequence[set[Code]], states: DataFrame) -> None:
    floor = states.where("state = 'scored'").agg(F.max("score_floor")).collect()[0][0] or 0
    for rule, codes in zip(definition.rules, scorable, strict=True):
        if rule.min_score is not None and rule.min_score < round(floor, 7):
            raise MedcodeError(
                f"{rule.name}: min_score {rule.min_score:g} is below the floor of the stored scores, {floor:.4g}, "
                "so codes would be missed. Raise it."
            )
        if not rule.includes and rule.source == "suggested" and not codes:
            raise MedcodeError(
                f"{rule.name}: the model lacks every one of these codes, so it would exclude nobody. "
                "Give that entry `source: billed`."
            )
