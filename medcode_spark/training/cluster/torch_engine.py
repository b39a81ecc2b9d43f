"""TorchDistributor and DistributedDataParallel, with the pyarrow reader."""

import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

from medcode_spark.training.cluster.rank import LOOPBACK_INTERFACE, Assignment
from medcode_spark.training.engine import Engine

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class TorchEngine(Engine):
    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
        self.rank, self.size = dist.get_rank(), dist.get_world_size()

    def distribute(self, module: nn.Module, optimizer: Optimizer) -> tuple[nn.Module, Optimizer]:
        return DistributedDataParallel(module, gradient_as_bucket_view=True), optimizer

    def sum(self, tensor: Tensor) -> Tensor:
        dist.all_reduce(tensor)
        return tensor

    def close(self) -> None:
        dist.destroy_process_group()


def start_engine(assignment: Assignment) -> Engine:
    if assignment.loopback:
        os.environ.setdefault("GLOO_SOCKET_IFNAME", LOOPBACK_INTERFACE)
    # TorchDistributor makes only the GPUs that Spark assigned visible.
    return TorchEngine(
        torch.device("cuda", int(os.environ["LOCAL_RANK"])) if assignment.use_gpu else torch.device("cpu")
    )


def check_installed() -> None:
    """Both parts come with torch and Spark."""


def launch(spark: "SparkSession", main: Callable[[], None], assignment: Assignment, group: str) -> None:
    from pyspark.ml.torch.distributor import TorchDistributor

    spark.sparkContext.setJobGroup(group, "medcode train", interruptOnCancel=True)
    distributor = TorchDistributor(len(assignment.job.train), local_mode=False, use_gpu=assignment.use_gpu)
    distributor.logger.setLevel(logging.WARNING)
    distributor.run(main)


def cancel(spark: "SparkSession", group: str) -> None:
    spark.sparkContext.cancelJobGroup(group)
