"""The record of an unfinished run, which lets `--resume` train on the same data with the same settings."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from medcode_spark.errors import MedcodeError
from medcode_spark.storage import Location

# These change when a run stops or how it is run, not what any step computes.
_MAY_CHANGE = ("max_epochs", "max_steps", "patience", "checkpoint_steps", "engine")


def run_parameters(recipe: Mapping[str, Any], table_versions: Mapping[str, int], synthetic: bool) -> dict[str, Any]:
    """For the run's record in MLflow."""
    versions = {f"table_version.{table}": number for table, number in table_versions.items()}
    return {**recipe, **versions, "synthetic": synthetic}


@dataclass(frozen=True)
class Run:
    folder: Location
    run_id: str
    recipe: dict[str, Any]
    table_versions: dict[str, int]

    @property
    def checkpoint(self) -> Location:
        return self.folder / "checkpoint.safetensors"

    @classmethod
    def begin(cls, parent: Location, run_id: str, recipe: dict[str, Any], table_versions: dict[str, int]) -> "Run":
        run = cls(parent / f"{time.time_ns()}-{run_id}", run_id, recipe, table_versions)
        (run.folder / "run.json").write_json({key: value for key, value in asdict(run).items() if key != "folder"})
        return run

    @classmethod
    def latest(cls, parent: Location, recipe: dict[str, Any]) -> "Run | None":
        for folder in reversed(parent.children()):
            record = folder / "run.json"
            if record.exists() and (run := cls(folder, **record.read_json())).checkpoint.exists():
                fixed = {key: value for key, value in run.recipe.items() if key not in _MAY_CHANGE}
                if earlier := ", ".join(f"{key}={value}" for key, value in fixed.items() if recipe.get(key) != value):
                    raise MedcodeError(f"The unfinished run had {earlier}. Resume with that, or leave out --resume.")
                return run
        return None

    def discard(self) -> None:
        """Removes this run's checkpoint, and those of the abandoned runs before it."""
        for folder in self.folder.parent.children():
            if folder <= self.folder:
                folder.remove()
