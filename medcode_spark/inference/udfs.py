"""The pandas UDFs that serve every kind of model. Both take encounters with `note_ids` and `texts`."""

from collections.abc import Callable, Iterator

import pandas as pd
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.coders.model import Model
from medcode_spark.inference.judging import Judge
from medcode_spark.inference.worker import Outcome, code_batch, worker_model
from medcode_spark.lakehouse.cases import as_case
from medcode_spark.lakehouse.schema import FLAGS_TYPE, SUGGESTION_FIELDS, SUGGESTIONS_TYPE
from medcode_spark.records import Encounter, Note
from medcode_spark.storage import Location


def with_suggestions(encounters: DataFrame, model: Location, floor: float, *, parents: bool = True) -> DataFrame:
    """Replaces the notes with `status`, `error`, `suggestions` and `flags`."""

    def code(batches: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.DataFrame]:
        for note_ids, texts in batches:
            outcomes = code_batch(_task_model(model), _encounters(note_ids, texts), floor, parents=parents)
            yield pd.DataFrame(outcomes, columns=Outcome._fields)

    lists = ", ".join(f"{name} array<{kind}>" for name, kind in SUGGESTION_FIELDS.items())
    udf = F.pandas_udf(code, f"status string, error string, {lists}, flags string")  # type: ignore[call-overload]
    kept = [column for column in encounters.columns if column not in ("note_ids", "texts")]
    outcomes = encounters.select(*kept, udf("note_ids", "texts").alias("outcome"))
    suggestions = F.arrays_zip(*(f"outcome.{name}" for name in SUGGESTION_FIELDS)).cast(SUGGESTIONS_TYPE)
    return outcomes.select(
        *kept,
        "outcome.status",
        "outcome.error",
        suggestions.alias("suggestions"),
        F.from_json("outcome.flags", FLAGS_TYPE).alias("flags"),
    )


def judge(cases: DataFrame, folder: Location, make_judge: Callable[[Model], Judge], total: Judge) -> None:
    """Adds the counts of encounters `with_truth` to `total`. Only counts leave the executors."""

    def count(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        part = make_judge(_task_model(folder))
        for batch in batches:
            part.add(map(as_case, batch.itertuples()))
        yield pd.DataFrame([part.export()], columns=["totals", "sums"])

    for row in cases.mapInPandas(count, "totals binary, sums string").collect():
        total.merge(*row)


def _task_model(folder: Location) -> Model:
    """On a GPU only if Spark gave this task one: any other may belong to someone else."""
    task = TaskContext.get()
    gpu = task.resources().get("gpu") if task else None
    return worker_model(folder, f"cuda:{gpu.addresses[0]}" if gpu else None)


def _encounters(note_ids: pd.Series, texts: pd.Series) -> list[Encounter]:
    return [Encounter("", tuple(map(Note, *notes))) for notes in zip(note_ids, texts, strict=True)]
