"""Each result in a form for people."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from medcode_spark.cli.output import one_line, print_counts, print_table
from medcode_spark.records import Encounter, Suggestion

if TYPE_CHECKING:
    from medcode_spark.pipelines.code import CodingSummary
    from medcode_spark.pipelines.demo import DemoResult
    from medcode_spark.pipelines.evaluate import Evaluation
    from medcode_spark.pipelines.ingest import IngestSummary
    from medcode_spark.pipelines.train import TrainingSummary


def show_ingest(summary: "IngestSummary") -> None:
    print_counts("file", summary.files)
    print_counts("table", summary.tables)
    for name in ("notes_without_encounter", "notes_without_text", "encounters_with_rows_of_another_patient"):
        if count := getattr(summary, name):
            print(f"{name.replace('_', ' ').capitalize()}: {count:,}")


def show_training(summary: "TrainingSummary") -> None:
    print(f"Registered {summary.name}/{summary.version}" + (" as the champion." if summary.champion else "."))
    print(
        f"{summary.labels:,} codes from {summary.train_encounters:,} encounters; "
        f"best epoch {summary.best_epoch} of {summary.epochs}."
    )
    data = "synthetic encounters" if summary.synthetic else "encounters"
    print(
        f"Micro-F1 {summary.metrics['dev_micro_f1']:.3f} at threshold {summary.threshold:.3f}, "
        f"on the {summary.dev_encounters:,} held-out {data} that chose both."
    )
    print(f"Folder: {summary.path}")


def show_coding(summary: "CodingSummary") -> None:
    print(f"Run {summary.run_id} with {summary.model} took {summary.seconds:.1f} s.")
    names = ("encounters", "coded", "unchanged", "no_text", "too_long", "failed")
    print_table([name.replace("_", " ") for name in names], [[getattr(summary, name) for name in names]])


def show_evaluation(result: "Evaluation") -> None:
    data = "SYNTHETIC encounters" if result.synthetic else "encounters"
    print(
        f"{result.model} on {result.encounters:,} {data} of the {result.split} split, threshold {result.threshold:.3f}"
    )
    names = [name for name in result.metrics if not name.endswith(("_diagnoses", "_procedures"))]
    print_table(
        ["metric", "all", "diagnoses", "procedures"],
        ([name, *(result.metrics.get(name + kind) for kind in ("", "_diagnoses", "_procedures"))] for name in names),
    )
    if result.codes_the_model_lacks:
        print(f"{result.codes_the_model_lacks:,} billed codes are not among the model's and count as misses.")
    if result.caveat:
        print(result.caveat)


def show_suggestions(encounter: Encounter, suggestions: list[Suggestion]) -> None:
    print(one_line(encounter.encounter_id) + ("" if encounter.has_text else ": no text"))
    text = encounter.notes[0].text
    rows = [
        [*found[:5], " ... ".join(text[start:end] for passage in found.evidence[:1] for start, end in passage.spans)]
        for found in suggestions
    ]
    print_table(["system", "code", "description", "score", "assigned", "evidence"], rows)


def show_demo(result: "DemoResult") -> None:
    print()
    show_evaluation(result.evaluation)
    if result.example:
        print(f"\nEncounter {result.example[0]['encounter_id']}, which the model was not trained on:")
        columns = ["code", "description", "score", "billed", "evidence"]
        print_table(columns, ([row[column] for column in columns] for row in result.example))
    program = "medcode" if shutil.which("medcode") else shlex.quote(str(Path(sys.executable).with_name("medcode")))
    model = f"{result.training.name}" + ("" if result.training.champion else f"/{result.training.version}")
    print("Codes are suggestions for a person to review. Try next:\n")
    print(f"  export MEDCODE_LAKEHOUSE={shlex.quote(result.lakehouse)}")
    print(f'  {program} sql "SELECT encounter_id, code, description, score FROM suggestions WHERE assigned LIMIT 5"')
    print(f'  echo "Treated for congestive heart failure." > note.txt && {program} suggest {model} note.txt')
    print(f"  {program} code {model}    # nothing has changed, so nothing is scored")
