"""Starts the ranks on Spark, and watches them from the driver."""

import importlib
import io
import pickle
import threading
import time
import uuid
import zipfile
from collections.abc import Callable
from importlib import resources
from importlib.resources.abc import Traversable

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from medcode_spark.errors import MedcodeError, describe
from medcode_spark.progress import log
from medcode_spark.storage import Location
from medcode_spark.training.cluster.heartbeat import BEAT_SECONDS, SILENCE_SECONDS, Heartbeat
from medcode_spark.training.cluster.rank import Assignment
from medcode_spark.training.job import Progress, TrainingJob

# Each has `check_installed()`, `launch(spark, main, assignment, group)`, `cancel(spark, group)` and `start_engine`.
_ENGINES = {
    "horovod": "medcode_spark.training.cluster.horovod_engine",
    "torch": "medcode_spark.training.cluster.torch_engine",
}
_EXECUTOR_WAIT_SECONDS = 30
_START_SECONDS = 300
_STOP_SECONDS = 20


def check_cluster(spark: SparkSession, engine: str, workers: int) -> None:
    """Refuses what would otherwise wait for ever: all ranks must run at once."""
    try:
        context = spark.sparkContext
    except (PySparkException, NotImplementedError):
        raise MedcodeError(
            "An engine needs a classic Spark cluster, not Spark Connect. Leave out --workers and --engine."
        ) from None
    importlib.import_module(_ENGINES[engine]).check_installed()
    if context.getConf().get("spark.dynamicAllocation.enabled", "false") == "true":
        return  # executors come on demand, and the limit on starting still holds
    jvm_context = context._jsc.sc()
    deadline = time.monotonic() + (0 if jvm_context.isLocal() else _EXECUTOR_WAIT_SECONDS)
    profile = jvm_context.resourceProfileManager().defaultResourceProfile()
    while (slots := jvm_context.maxNumConcurrentTasks(profile)) < workers:
        if time.monotonic() >= deadline:
            raise MedcodeError(
                f"{workers} workers must run at once, but Spark has {slots} slots. Lower --workers, or add executors."
            )
        time.sleep(0.5)


def fit_on_cluster(
    spark: SparkSession, job: TrainingJob, engine: str, heartbeats: Location, report: Callable[[Progress], None]
) -> None:
    adapter, group = importlib.import_module(_ENGINES[engine]), f"medcode-{uuid.uuid4().hex}"
    settings = spark.sparkContext.getConf()
    assignment = Assignment(
        job=job,
        engine_module=adapter.__name__,
        heartbeats=heartbeats,
        use_gpu=float(settings.get("spark.task.resource.gpu.amount") or 0) > 0,
        loopback=settings.get("spark.driver.host") in ("127.0.0.1", "localhost"),
    )
    failures: list[Exception] = []

    def launch() -> None:
        try:
            adapter.launch(spark, _portable_main(assignment), assignment, group)
        except Exception as error:
            failures.append(error)

    log.info("Starting %d ranks with %s", len(job.train), engine)
    driver, ranks = (
        Heartbeat(heartbeats / "driver"),
        [Heartbeat(heartbeats / f"rank-{rank}") for rank in range(len(job.train))],
    )
    launcher = threading.Thread(target=launch, daemon=True)
    driver.beat()
    launcher.start()
    try:
        failure = _watch(launcher, driver, ranks, report)
    finally:
        if launcher.is_alive():
            driver.beat(stop=True)
            adapter.cancel(spark, group)
            launcher.join(_STOP_SECONDS)
    if all(rank.state.get("done") for rank in ranks):
        return
    cause = failures[0] if failures else None
    if not any(rank.state for rank in ranks):
        raise MedcodeError(
            f"The ranks did not start ({failure or describe(cause or TimeoutError())}). Each executor needs this "
            f"package's dependencies and access to {heartbeats.parent}. MEDCODE_DEBUG=1 shows their output."
        ) from cause
    raise MedcodeError(
        f"Training stopped: {failure or _describe_failure(ranks)}. Add --resume to continue from the last checkpoint."
    ) from cause


def _watch(
    launcher: threading.Thread, driver: Heartbeat, ranks: list[Heartbeat], report: Callable[[Progress], None]
) -> str | None:
    """Returns when the engine does, or earlier with a message that names a silent rank."""
    while True:
        launcher.join(BEAT_SECONDS)
        ended = not launcher.is_alive()
        driver.beat()
        for number, rank in enumerate(ranks):
            silence = rank.listen()
            if not rank.state and silence > _START_SECONDS:
                return f"rank {number} sent no heartbeat in {_START_SECONDS} seconds"
            if rank.state and silence > SILENCE_SECONDS:
                return f"rank {number} has been silent for {SILENCE_SECONDS:.0f} seconds"
        if progress := ranks[0].state.get("progress"):
            report(Progress(**progress))
        if ended:
            return None


def _describe_failure(ranks: list[Heartbeat]) -> str:
    """A rank that is killed leaves no error, while its peers report a broken connection."""
    lost = [str(number) for number, rank in enumerate(ranks) if not (rank.state.get("error") or rank.state.get("done"))]
    errors = [
        f"rank {number} reported {rank.state['error']}" for number, rank in enumerate(ranks) if rank.state.get("error")
    ]
    return "; ".join([*([f"rank {', '.join(lost)} died"] if lost else []), *errors[:3]])


def _portable_main(assignment: Assignment) -> Callable[[], None]:
    """Ranks are new processes that do not see Spark's `--py-files`, so the package travels with the job."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as package:
        _add_sources(package, resources.files("medcode_spark"), "medcode_spark")
    sources, payload = archive.getvalue(), pickle.dumps(assignment)

    def main() -> None:
        import sys
        import tempfile

        with tempfile.NamedTemporaryFile(suffix=".zip") as file:
            file.write(sources)
            file.flush()
            sys.path.insert(0, file.name)
            importlib.import_module("medcode_spark.training.cluster.rank").run_rank(pickle.loads(payload))

    return main


def _add_sources(package: zipfile.ZipFile, folder: Traversable, name: str) -> None:
    for entry in folder.iterdir():
        if entry.is_dir():
            _add_sources(package, entry, f"{name}/{entry.name}")
        elif folder.name != "__pycache__":
            package.writestr(f"{name}/{entry.name}", entry.read_bytes())
