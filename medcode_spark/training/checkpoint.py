"""A run's whole state in one safetensors file, which is replaced atomically."""

import json
from dataclasses import asdict, dataclass

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from medcode_spark.storage import Location
from medcode_spark.training.job import Progress


@dataclass(frozen=True, repr=False)
class Checkpoint:
    progress: Progress
    groups: dict[str, dict[str, Tensor]]
    """Named tensors by group: the weights, the best weights so far, and each optimiser's state."""

    @property
    def best_arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.numpy() for name, tensor in self.groups["best"].items()}

    def write(self, file: Location) -> None:
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group, members in self.groups.items()
            for name, tensor in members.items()
        }
        tensors["progress"] = torch.frombuffer(bytearray(json.dumps(asdict(self.progress)).encode()), dtype=torch.uint8)
        file.write_bytes(safetensors.torch.save(tensors))

    @classmethod
    def read(cls, file: Location) -> "Checkpoint":
        tensors = safetensors.torch.load(file.read_bytes())
        progress = Progress(**json.loads(tensors.pop("progress").numpy().tobytes()))
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor.clone()
        return cls(progress, groups)
