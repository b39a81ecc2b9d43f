"""What the training loop needs from the way that it is run. This class itself is one process."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from medcode_spark.storage import Location
from medcode_spark.training.shards import Example, read_row_groups


class Engine:
    rank = 0
    size = 1

    def __init__(self, device: torch.device | None = None) -> None:
        self.device = device or torch.device("cuda" if torch.cuda.is_available() else "cpu")
        if self.device.index is not None:
            torch.cuda.set_device(self.device)

    def distribute(self, module: nn.Module, optimizer: Optimizer) -> tuple[nn.Module, Optimizer]:
        """Makes each step use the mean of all ranks' gradients."""
        return module, optimizer

    def sum(self, tensor: Tensor) -> Tensor:
        """The sum over all ranks. It may overwrite `tensor`."""
        return tensor

    def read(self, files: Sequence[Location], seed: int | None) -> Iterator[list[Example]]:
        """Each row group of the files once, in an order that `seed` fixes."""
        return read_row_groups(files, seed)

    def close(self) -> None:
        """Leaves the group once training has ended well."""
