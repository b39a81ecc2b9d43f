"""The life of one rank, in the process that an engine starts for it."""

import importlib
import os
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from medcode_spark.errors import describe
from medcode_spark.storage import Location
from medcode_spark.training.cluster.heartbeat import BEAT_SECONDS, SILENCE_SECONDS, Heartbeat
from medcode_spark.training.job import Progress, TrainingJob
from medcode_spark.training.loop import fit

LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"


@dataclass(frozen=True, kw_only=True)
class Assignment:
    job: TrainingJob
    engine_module: str
    """Has `start_engine(assignment)`."""
    heartbeats: Location
    use_gpu: bool
    loopback: bool
    """The whole cluster is on this host, so no other interface is used."""


def run_rank(assignment: Assignment) -> None:
    # With every core busy, Gloo's socket thread would wake, displace the thread whose lock it needs, and spin.
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    engine = importlib.import_module(assignment.engine_module).start_engine(assignment)
    state: dict[str, Any] = {"pid": os.getpid(), "progress": None, "error": None, "done": False}
    ended = threading.Event()

    def exchange_heartbeats() -> None:
        own, driver = (
            Heartbeat(assignment.heartbeats / f"rank-{engine.rank}"),
            Heartbeat(assignment.heartbeats / "driver"),
        )
        while True:
            last = ended.is_set()
            with suppress(OSError):
                own.beat(**state)
            if last:
                return
            if driver.listen() > SILENCE_SECONDS or driver.state.get("stop"):
                os._exit(1)  # the main thread may be stuck in a collective, where nothing can interrupt it
            ended.wait(BEAT_SECONDS)

    def report(progress: Progress) -> None:
        state["progress"] = asdict(progress)

    thread = threading.Thread(target=exchange_heartbeats, daemon=True)
    thread.start()
    try:
        fit(assignment.job, engine, report if engine.rank == 0 else lambda _: None)
        state["done"] = True
    except Exception as error:
        state["error"] = describe(error)
        raise
    finally:
        ended.set()
        thread.join()
    engine.close()
