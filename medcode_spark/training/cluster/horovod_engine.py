"""Horovod on Spark, with Petastorm readers. Horovod is imported late, because it may not be built."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from medcode_spark.errors import MedcodeError
from medcode_spark.storage import Location
from medcode_spark.training.cluster.horovod_build import is_built
from medcode_spark.training.cluster.rank import LOOPBACK_INTERFACE, Assignment
from medcode_spark.training.engine import Engine
from medcode_spark.training.shards import Example

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_START_SECONDS = 300


class HorovodEngine(Engine):
    def __init__(self, device: torch.device) -> None:
        import horovod.torch as hvd

        super().__init__(device)
        hvd.init()
        self._hvd, self.rank, self.size = hvd, hvd.rank(), hvd.size()

    def distribute(self, module: nn.Module, optimizer: Optimizer) -> tuple[nn.Module, Optimizer]:
        self._hvd.broadcast_parameters(module.state_dict(), root_rank=0)
        return module, self._hvd.DistributedOptimizer(optimizer, module.named_parameters())

    def sum(self, tensor: Tensor) -> Tensor:
        return self._hvd.allreduce_(tensor, op=self._hvd.Sum)

    def read(self, files: Sequence[Location], seed: int | None) -> Iterator[list[Example]]:
        from medcode_spark.training.cluster.petastorm_reader import read_row_groups

        return read_row_groups(files, seed)

    def close(self) -> None:
        self._hvd.shutdown()


def start_engine(assignment: Assignment) -> Engine:
    from horovod.spark.task import get_available_devices

    return HorovodEngine(
        torch.device("cuda", int(get_available_devices()[0])) if assignment.use_gpu else torch.device("cpu")
    )


def check_installed() -> None:
    if not (is_built() and find_spec("petastorm")):
        raise MedcodeError(
            f"Horovod is not built for torch {torch.__version__}. Install the `horovod` extra and run "
            "`medcode build-horovod` on every host, or use --engine torch."
        )


def launch(spark: "SparkSession", main: Callable[[], None], assignment: Assignment, group: str) -> None:
    import horovod.spark
    from horovod.runner import gloo_run
    from horovod.runner.util.threads import in_thread

    # Horovod would take over the caller's signal handlers for good, and print a traceback for a cancelled job.
    gloo_run.register_shutdown_event = threading.Event
    horovod.spark.runner.in_thread = partial(in_thread, silent=True)
    with nullcontext(sys.stderr) if os.environ.get("MEDCODE_DEBUG") else open(os.devnull, "w") as output:
        horovod.spark.run(
            main,
            num_proc=len(assignment.job.train),
            use_gloo=True,  # for the rendezvous; a build with NCCL sends GPU tensors through that
            nics={LOOPBACK_INTERFACE} if assignment.loopback else None,
            start_timeout=_START_SECONDS,
            executable=spark.sparkContext.pythonExec,
            stdout=output,
            stderr=output,
            verbose=0,
        )


def cancel(spark: "SparkSession", group: str) -> None:
    """Horovod puts its job in a group of its own."""
    from horovod.spark.driver import job_id

    spark.sparkContext.cancelJobGroup(f"horovod.spark.run.{job_id.JOB_ID}")
