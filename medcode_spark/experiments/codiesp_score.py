"""Scores CodiEsp submission files against the corpus's gold files, with no JVM."""

import re
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from medcode_spark.errors import InputError
from medcode_spark.evaluation.task import Extent, TaskAccumulator
from medcode_spark.experiments.codiesp_files import read_codes, read_mentions, read_valid_codes, undotted
from medcode_spark.records import Code, Encounter, Note
from medcode_spark.sources.codiesp import CODE_TABLES, TEXT_FOLDERS
from medcode_spark.sources.formats.text_files import read_text
from medcode_spark.storage import Location, PathLike

_GOLD_NAME = re.compile(r"(?!\.).*([DPX])\.tsv")


@dataclass(frozen=True)
class SubtaskScores:
    official: dict[str, float]
    """As the task's own scripts count: `map`, `precision`, `recall` and `f1`."""
    modes: dict[str, dict[str, float]]
    gold_cases: int
    predicted_cases: int
    invalid_rows: int


def score(gold: PathLike, predictions: PathLike, *, valid_codes: Sequence[PathLike] = ()) -> dict[str, SubtaskScores]:
    """Score CodiEsp submission files. It needs no Spark.

    Args:
        gold: A gold file such as `dev/devD.tsv`, or its folder.
        predictions: A submission file, or a folder of them named as the gold files are.
        valid_codes: Files that list the valid codes. If any is given, other codes are dropped.

    Returns:
        The task's official scores and ours, by subtask: `D`, `P` or `X`.
    """
    theirs, ours = Location.of(gold), Location.of(predictions)
    if theirs.is_folder():
        named = [file for file in theirs.children() if _GOLD_NAME.fullmatch(file.name)]
        offered = {file.name: file for file in (ours.children() or [ours])}
        pairs = [(file, offered[file.name]) for file in named if file.name in offered]
    else:
        pairs = [(theirs, ours / theirs.name if ours.is_folder() else ours)]
    if not pairs:
        raise InputError(f"{theirs} and {ours} have no file name in common, such as devD.tsv. Give two files.")
    valid = {code for file in valid_codes for code in read_valid_codes(Location.of(file))}
    results = {}
    for gold_file, file in pairs:
        if not (name := _GOLD_NAME.fullmatch(gold_file.name)):
            raise InputError(
                f"{gold_file} must end in D.tsv, P.tsv or X.tsv, as in the corpus: that names the subtask."
            )
        is_valid = (lambda code: undotted(code.code) in valid) if valid_codes else (lambda code: True)
        subtask = name[1]
        accumulator = TaskAccumulator(_known_codes(gold_file.parent.parent))
        if subtask == "X":
            results[subtask] = _score_mentions(gold_file, file, accumulator, is_valid)
        else:
            results[subtask] = _score_codes(gold_file, file, CODE_TABLES[subtask], accumulator, is_valid)
        if not results[subtask].gold_cases:
            raise InputError(f"{gold_file} is empty.")
    return results


def _known_codes(corpus: Location) -> set[Code] | None:
    tables = [
        (corpus / split / f"{split}{letter}.tsv", system)
        for split in ("train", "dev")
        for letter, system in CODE_TABLES.items()
    ]
    if not all(file.exists() for file, _ in tables):
        return None
    return {code for table in tables for codes in read_codes(*table).values() for code in codes}


def _score_codes(
    gold_file: Location, file: Location, system: str, accumulator: TaskAccumulator, is_valid: Callable[[Code], bool]
) -> SubtaskScores:
    gold, predicted = read_codes(gold_file, system), read_codes(file, system)
    _check_cases(file, gold.keys(), predicted.keys())
    for case in sorted(gold.keys() | predicted.keys()):
        ranked = list(filter(is_valid, predicted.get(case, ())))
        accumulator.add_codes(ranked, ranked, gold.get(case, ()))
    modes = {
        mode: {name: value for name, value in metrics.items() if not name.endswith(("_diagnoses", "_procedures"))}
        for mode, metrics in accumulator.metrics().items()
    }
    invalid = sum(not is_valid(code) for codes in predicted.values() for code in codes)
    return SubtaskScores(
        {"map": accumulator.official_map()} | _official(accumulator, "micro"), modes, len(gold), len(predicted), invalid
    )


def _score_mentions(
    gold_file: Location, file: Location, accumulator: TaskAccumulator, is_valid: Callable[[Code], bool]
) -> SubtaskScores:
    gold, predicted = read_mentions(gold_file, gold=True), read_mentions(file, gold=False)
    _check_cases(file, gold.keys(), predicted.keys())
    texts, any_span = gold_file.parent / TEXT_FOLDERS["es"], TaskAccumulator()
    for case in sorted(gold.keys() | predicted.keys()):
        ours, theirs = [one for one in predicted.get(case, ()) if is_valid(one.code)], gold.get(case, [])
        extents = [Extent.of(*one) for one in ours], [Extent.of(*one) for one in theirs]
        accumulator.add_spans(*extents)
        any_span.add_spans(*extents, best_only=False)
        if case in gold and texts.is_folder():
            accumulator.add_tokens(Encounter(case, (Note(case, read_text(texts / f"{case}.txt")),)), ours, theirs)
    invalid = sum(not is_valid(one.code) for mentions in predicted.values() for one in mentions)
    return SubtaskScores(_official(any_span, "span"), accumulator.metrics(), len(gold), len(predicted), invalid)


def _check_cases(file: Location, gold: Set[str], predicted: Set[str]) -> None:
    """Either mistake would otherwise just lower the score."""
    lowered = {case.lower() for case in gold}
    if respelt := [case for case in predicted - gold if case.lower() in lowered]:
        raise InputError(f"{file} spells the case {min(respelt)} in another letter case than the gold does.")
    if gold and predicted and not gold & predicted:
        raise InputError(
            f"{file} has none of the gold's cases. Check the split, and that the case comes first in a row."
        )


def _official(accumulator: TaskAccumulator, unit: str) -> dict[str, float]:
    metrics = accumulator.metrics()["all"]
    return {name: metrics.get(f"{unit}_{name}", 0.0) for name in ("precision", "recall", "f1")}
