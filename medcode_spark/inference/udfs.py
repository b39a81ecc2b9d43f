"""The pandas UDFs that serve every kind of model. Both take encounters with `note_ids` and `texts`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medcode_spark.coders.model import Model, in_batches
from medcode_spark.evaluation.tally import Tally
from medcode_spark.inference.worker import Outcome, code_batch, worker_model
from medcode_spark.lakehouse.schema import SUGGESTION_FIELDS, SUGGESTIONS_TYPE
from medcode_spark.records import Code, Encounter, Note
from medcode_spark.storage import Location


def with_suggestions(encounters: DataFrame, model: Location, floor: float) -> DataFrame:
    """Replaces the notes with `status`, `error` and `suggestions`."""

    def code(batches: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.DataFrame]:
        for note_ids, texts in batches:
            outcomes = code_batch(_task_model(model), _encounters(note_ids, texts), floor)
            yield pd.DataFrame(outcomes, columns=Outcome._fields)

    lists = ", ".join(f"{name} array<{kind}>" for name, kind in SUGGESTION_FIELDS.items())
    udf = F.pandas_udf(code, f"status string, error string, {lists}")  # type: ignore[call-overload]
    kept = [column for column in encounters.columns if column not in ("note_ids", "texts")]
    outcomes = encounters.select(*kept, udf("note_ids", "texts").alias("outcome"))
    suggestions = F.arrays_zip(*(f"outcome.{name}" for name in SUGGESTION_FIELDS)).cast(SUGGESTIONS_TYPE)
    return outcomes.select(*kept, "outcome.status", "outcome.error", suggestions.alias("suggestions"))


def tally_scores(encounters: DataFrame, model: Location, codes: Sequence[Code], threshold: float) -> Tally:
    """Scores encounters against their `gold` positions in `codes`. Only counts leave the executors."""

    def count(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        part = Tally(codes, threshold)
        for batch in batches:
            gold = iter(batch["gold"])
            for group in in_batches(_encounters(batch["note_ids"], batch["texts"])):
                part.add(_task_model(model).coder.score(group).scores, [next(gold) for _ in group])
        yield pd.DataFrame({"totals": [part.totals.tobytes()]})

    tally = Tally(codes, threshold)
    for row in encounters.select("note_ids", "texts", "gold").mapInPandas(count, "totals binary").collect():
        tally.totals += np.frombuffer(row.totals)
    return tally


def _task_model(folder: Location) -> Model:
    """On a GPU only if Spark gave this task one: any other may belong to someone else."""
    task = TaskContext.get()
    gpu = task.resources().get("gpu") if task else None
    return worker_model(folder, f"cuda:{gpu.addresses[0]}" if gpu else None)


def _encounters(note_ids: pd.Series, texts: pd.Series) -> list[Encounter]:
    return [Encounter("", tuple(map(Note, *notes))) for notes in zip(note_ids, texts, strict=True)]
