"""The pandas UDFs that serve every kind of model. Both take encounters with `note_ids` and `texts`."""

from collections.abc import Callable, Iterator

import pandas as pd
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.coders.model import Model
from medcode_spark.codes.releases import Calendar
from medcode_spark.inference.evaluator import Evaluator
from medcode_spark.inference.worker import Options, Outcome, code_batch, worker_model
from medcode_spark.lakehouse.cases import as_case
from medcode_spark.lakehouse.facts import FACTS
from medcode_spark.lakehouse.schema import FLAGS_TYPE, RULINGS_TYPE, SUGGESTION_FIELDS, SUGGESTIONS_TYPE
from medcode_spark.records import Encounter, Note
from medcode_spark.storage import Location


def with_suggestions(encounters: DataFrame, model: Location, options: Options) -> DataFrame:
    """Replaces the notes with `status`, `error`, `suggestions`, `flags`, `rulings`, `words` and `unknown_words`.

    The guidelines read any of the columns of `FACTS` that the encounters have.
    """

    def code(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
        for columns in batches:
            stays = [
                Encounter("", tuple(map(Note, ids, texts)), *(None if pd.isna(fact) else fact for fact in facts))
                for ids, texts, *facts in zip(*columns, strict=True)
            ]
            outcomes = code_batch(_task_model(model, options.calendar), stays, options)
            yield pd.DataFrame(outcomes, columns=Outcome._fields).astype({"words": "Int32", "unknown_words": "Int32"})

    lists = ", ".join(f"{name} array<{kind}>" for name, kind in SUGGESTION_FIELDS.items())
    fields = f"status string, error string, {lists}, flags string, rulings string, words int, unknown_words int"
    udf = F.pandas_udf(code, fields)  # type: ignore[call-overload]
    kept = [column for column in encounters.columns if column not in ("note_ids", "texts")]
    facts = (F.col(name) if name in kept else F.lit(None).cast(kind) for name, kind in FACTS.items())
    outcomes = encounters.select(*kept, udf("note_ids", "texts", *facts).alias("outcome"))
    suggestions = F.arrays_zip(*(f"outcome.{name}" for name in SUGGESTION_FIELDS)).cast(SUGGESTIONS_TYPE)
    return outcomes.select(
        *kept,
        *(f"outcome.{name}" for name in ("status", "error", "words", "unknown_words")),
        suggestions.alias("suggestions"),
        F.from_json("outcome.flags", FLAGS_TYPE).alias("flags"),
        F.from_json("outcome.rulings", RULINGS_TYPE).alias("rulings"),
    )


def accumulate_metrics(
    cases: DataFrame, folder: Location, make_evaluator: Callable[[Model], Evaluator], total: Evaluator
) -> None:
    """Adds the counts of encounters `with_truth` to `total`. Only counts leave the executors."""

    def count(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        part = make_evaluator(_task_model(folder))
        for batch in batches:
            part.add(map(as_case, batch.itertuples()))
        yield pd.DataFrame([part.export()], columns=["totals", "sums"])

    for row in cases.mapInPandas(count, "totals binary, sums string").collect():
        total.merge(*row)


def _task_model(folder: Location, calendar: Calendar | None = None) -> Model:
    """On a GPU only if Spark gave this task one: any other may belong to someone else."""
    task = TaskContext.get()
    gpu = task.resources().get("gpu") if task else None
    return worker_model(folder, f"cuda:{gpu.addresses[0]}" if gpu else None, calendar)
