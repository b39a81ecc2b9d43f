"""Each result in a form for people."""

import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medcode_spark.cli.output import print_table
from medcode_spark.cli.research import show_cohort

if TYPE_CHECKING:
    from medcode_spark.experiments.codiesp_score import SubtaskScores
    from medcode_spark.inference.assessment import Evaluation
    from medcode_spark.inference.ledger import CodingSummary
    from medcode_spark.pipelines.demo import DemoResult
    from medcode_spark.pipelines.erase import Erasure
    from medcode_spark.pipelines.promote import Promotion
    from medcode_spark.pipelines.train import TrainingSummary

_COUNTS = ("encounters", "coded", "unchanged", "no_text", "too_long", "failed")
_RARE_COUNTS = ("unreadable", "outside_range", "pending")


def show_training(summary: "TrainingSummary") -> None:
    for sentence in filter(None, (summary.reason, *summary.notes)):
        print(sentence)
    print(f"Registered {summary.name}/{summary.version}" + (" as the champion." if summary.champion else "."))
    data = "synthetic encounters" if summary.synthetic else "encounters"
    source = f"{summary.train_encounters:,} {data}" if summary.train_encounters else "their titles alone"
    epochs = f"; best epoch {summary.best_epoch} of {summary.epochs}" if summary.epochs else ""
    print(f"{summary.labels:,} codes, learnt from {source}{epochs}.")
    if "dev_micro_f1" in summary.metrics:
        print(
            f"Micro-F1 {summary.metrics['dev_micro_f1']:.3f} at threshold {summary.threshold:.3f}, "
            f"on the {summary.dev_encounters:,} held-out {data} that chose both."
        )
    if "cv_micro_f1" in summary.metrics:
        print(f"Cross-validated micro-F1 {summary.metrics['cv_micro_f1']:.3f} at threshold {summary.threshold:.3f}.")
    if summary.rules_off:
        print(
            f"The training labels do not follow these guideline rules, so they are off: {', '.join(summary.rules_off)}."
        )
    if "perplexity" in summary.curves:
        print("Perplexity by epoch, from 0: " + ", ".join(f"{value:.1f}" for value in summary.curves["perplexity"]))
    print(f"Folder: {summary.path}")


def show_coding(summary: "CodingSummary") -> None:
    if summary.status == "dry_run":
        print(f"Dry run: {summary.model} would code {summary.pending:,} encounters. Nothing was changed.")
    else:
        print(f"Run {summary.run_id} with {summary.model} took {summary.seconds:.1f} s.")
    names = [*_COUNTS, *(name for name in _RARE_COUNTS if getattr(summary, name))]
    print_table([name.replace("_", " ") for name in names], [[getattr(summary, name) for name in names]])
    if summary.unknown_share is not None and summary.training_unknown_share is not None:
        print(f"Unknown words: {summary.unknown_share:.1%}, and {summary.training_unknown_share:.1%} in training.")
    if summary.codes_an_encounter is not None and summary.training_codes_an_encounter is not None:
        codes = summary.codes_an_encounter, summary.training_codes_an_encounter
        print("Codes an encounter: {:.1f}, and {:.1f} in training.".format(*codes))
    for warning in summary.drift:
        print(f"DRIFT: {warning}")


def show_runs(runs: Sequence[Mapping[str, Any]]) -> None:
    names = [*_COUNTS, *(name for name in _RARE_COUNTS if any(run[name] for run in runs))]
    rows = (
        [
            f"{run['started_at']:%Y-%m-%d %H:%M}",
            run["model"],
            f"{run['status']}, drift" if run["drift"] else run["status"],
            *(run[name] for name in names),
            *(
                None if run["encounters_a_second"] is None else f"{run[name]:.1f}"
                for name in ("seconds", "encounters_a_second")
            ),
        ]
        for run in runs
    )
    print_table(
        ["started", "model", "status", *(name.replace("_", " ") for name in names), "seconds", "a second"], rows
    )


def show_promotion(result: "Promotion") -> None:
    data = "SYNTHETIC encounters" if result.synthetic else "encounters"
    print(
        f"On {result.encounters:,} {data} of {result.split}, less {result.patients_left_out:,} patients from training:"
    )
    print_table(
        ["model", result.metric], [[result.champion, result.champion_score], [result.candidate, result.candidate_score]]
    )
    print("The candidate's gain is between {:+.3f} and {:+.3f}, at 95%.".format(*result.gain_interval))
    if result.promoted:
        print(f"{result.candidate} is the champion. To undo: medcode promote {result.candidate} --rollback")


def show_erasure(result: "Erasure") -> None:
    print_table(["table", "rows erased" if result.erased else "rows to erase"], result.rows.items())
    verb = "are gone" if result.erased else "will go"
    print(f"Every older version of these tables, unfinished training and stored word vectors {verb} too.")
    if len(result.patient_ids) > 1:
        print(f"All of these ids are taken to be this patient's: {', '.join(result.patient_ids)}")
    if result.related_ids:
        print(f"A stay moved to or from these ids. Erase any that is the patient's: {', '.join(result.related_ids)}")
    if result.models:
        print(f"These models learnt from the patient. Train them again, then delete them: {', '.join(result.models)}")


def show_evaluation(result: "Evaluation", *, modes: bool = True) -> None:
    data = "SYNTHETIC encounters" if result.synthetic else "encounters"
    scope = f"{result.split} split" + (f", top {result.top} codes" if result.top else "")
    scope += "" if result.guidelines else ", without the guidelines"
    print(f"{result.model} on {result.encounters:,} {data} of the {scope}, threshold {result.threshold:.3f}")
    _show_metrics("metric", result.metrics)
    for mode in ("train_dev", "category") if modes else ():
        _show_metrics(f"mode: {mode}", result.modes[mode])
    if result.codes_the_model_lacks:
        print(f"{result.codes_the_model_lacks:,} billed codes are not among the model's and count as misses.")
    if result.caveat:
        print(result.caveat)
    print(f"Report: {result.report}")


def show_comparison(results: Sequence["Evaluation"]) -> None:
    names = ("micro_f1_at_half", "micro_f1", "macro_f1", "pr_auc", "precision_at_8", "map")
    print(f"On the {results[0].split} split" + (" of SYNTHETIC data" if any(one.synthetic for one in results) else ""))
    rows = ([one.model, one.encounters, *(one.metrics[name] for name in names)] for one in results)
    print_table(["model", "encounters", *names], rows)
    for caveat in dict.fromkeys(result.caveat for result in results if result.caveat):
        print(f"{', '.join(one.model for one in results if one.caveat == caveat)}: {caveat}")
    print(f"Report: {results[0].report}")


def show_scores(results: Mapping[str, "SubtaskScores"]) -> None:
    for subtask, result in results.items():
        official = ", ".join(f"{name} {value:.3f}" for name, value in result.official.items())
        print(f"{subtask}, official: {official}")
        print(
            f"{result.gold_cases:,} gold and {result.predicted_cases:,} predicted cases; "
            f"{result.invalid_rows:,} rows dropped for an invalid code."
        )
        rows = ([name, *(mode.get(name) for mode in result.modes.values())] for name in result.modes["all"])
        print_table(["metric", *result.modes], rows)


def _show_metrics(heading: str, metrics: Mapping[str, float]) -> None:
    names = [name for name in metrics if not name.endswith(("_diagnoses", "_procedures"))]
    print_table(
        [heading, "all", "diagnoses", "procedures"],
        ([name, *(metrics.get(name + kind) for kind in ("", "_diagnoses", "_procedures"))] for name in names),
    )


def show_demo(result: "DemoResult") -> None:
    print()
    show_evaluation(result.evaluation, modes=False)
    if result.example:
        print(f"\nEncounter {result.example[0]['encounter_id']}, which the model was not trained on:")
        columns = ["code", "description", "score", "billed", "evidence"]
        print_table(columns, ([row[column] for column in columns] for row in result.example))
    print("A cohort, from billed and suggested codes:")
    show_cohort(result.cohort)
    program = "medcode" if shutil.which("medcode") else shlex.quote(str(Path(sys.executable).with_name("medcode")))
    model = f"{result.training.name}" + ("" if result.training.champion else f"/{result.training.version}")
    print("Codes are suggestions for a person to review. This serves a page that shows each beside its evidence:\n")
    print(f"  {program} review --lakehouse {shlex.quote(result.lakehouse)}\n\nTry next:\n")
    print(f"  export MEDCODE_LAKEHOUSE={shlex.quote(result.lakehouse)}")
    print(f'  {program} sql "SELECT encounter_id, code, description, score FROM suggestions WHERE assigned LIMIT 5"')
    print(f'  echo "Treated for congestive heart failure." > note.txt && {program} suggest {model} note.txt')
    print(f"  {program} code {model}    # nothing has changed, so nothing is scored")
