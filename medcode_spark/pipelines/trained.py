"""What training reads, stores and reports, for every kind of model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from medcode_spark.lakehouse.cases import corrected
from medcode_spark.lakehouse.lineage import record_patients
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.manifest import Manifest, save_model
from medcode_spark.registry.store import Registry
from medcode_spark.storage import Location


@dataclass(frozen=True, kw_only=True)
class TrainingSummary:
    name: str
    version: int
    champion: bool
    kind: str
    digest: str
    path: str
    run_id: str
    labels: int
    train_encounters: int
    threshold: float
    metrics: dict[str, float]
    """`dev_` ones are on the held-out encounters that chose the epoch and the threshold. `cv_` ones are
    cross-validated within the training encounters."""
    synthetic: bool
    curves: dict[str, list[float]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    reason: str | None = None
    """Why `auto` chose this kind."""
    dev_encounters: int = 0
    # The rest is a network's alone.
    embedding: str | None = None
    epochs: int = 0
    steps: int = 0
    best_epoch: int = 0
    resumed: bool = False


def training_codes(snapshot: Snapshot, use_decisions: bool) -> DataFrame:
    billed = snapshot["billed_codes"]
    return corrected(billed, snapshot["reviewed_codes"]) if use_decisions else billed


def store(snapshot: Snapshot, manifest: Manifest, files: Mapping[str, bytes]) -> Location:
    """Saves a model, and records whom it learnt from."""
    folder = save_model(snapshot.tables.lakehouse.models, manifest, files)
    record_patients(snapshot, folder.name, manifest.splits)
    return folder


@contextmanager
def running(registry: Registry, run_id: str) -> Iterator[None]:
    try:
        yield
    except BaseException:
        registry.set_status(run_id, "FAILED")
        raise
    registry.set_status(run_id, "FINISHED")
