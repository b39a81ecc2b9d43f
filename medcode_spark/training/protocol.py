"""What a family's training takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from medcode_spark.manifest import Manifest
from medcode_spark.records import Case
from medcode_spark.storage import Location

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TRAINING_TABLES = ("notes", "encounters", "patients", "billed_codes", "mentions", "code_titles", "subsets", "decisions")


class Dataset(Protocol):
    @property
    def cases(self) -> Sequence[Case]:
        """The training encounters with their notes and codes, or a sample of them if they are too many to hold."""

    @property
    def counts(self) -> Mapping[str, int]:
        """The number of encounters by role: `train`, and `dev` if any are held out."""

    @property
    def synthetic(self) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class RunContext:
    scratch: Location
    """A folder that is removed when training ends."""
    checkpoint: Location
    """A file that a killed run leaves for `--resume`."""
    log_metrics: Callable[[Mapping[str, float], int], None]
    """Takes metrics and their epoch."""


@dataclass(frozen=True, repr=False)
class Trained:
    manifest: Manifest
    files: Mapping[str, bytes]
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    notes: Sequence[str] = ()
    """What the user should know about this model."""
    out_of_fold: "csr_array | None" = None
    """(cases, labels), each case scored without its own labels, where training yields that anyway."""
    # The rest is a network's alone.
    embedding: str | None = None
    epochs: int = 0
    steps: int = 0
    best_epoch: int = 0
