"""The record that describes a model family, and the one list of all families."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from medcode_spark.coders.protocol import Coder
from medcode_spark.errors import ModelError
from medcode_spark.manifest import Manifest

if TYPE_CHECKING:
    from medcode_spark.training.protocol import Dataset, Trained
    from medcode_spark.training.recipe import Recipe

# By the `kind` that recipes and manifests give. Each package has a `FAMILY`, and is imported when it is needed.
FAMILIES = {
    "auto": "medcode_spark.coders.auto",
    "bert": "medcode_spark.coders.bert",
    "builtin": "medcode_spark.coders.builtin",
    "crf": "medcode_spark.coders.crf",
    "ensemble": "medcode_spark.coders.ensemble",
    "leam": "medcode_spark.coders.leam",
    "linker": "medcode_spark.coders.linker",
    "mvc": "medcode_spark.coders.mvc",
    "plm-icd": "medcode_spark.coders.plm_icd",
    "svm": "medcode_spark.coders.svm",
}


def _missing(*_: Any, **__: Any) -> Any:
    raise ModelError("This kind of model does not have that step.")


@dataclass(frozen=True, kw_only=True)
class Family:
    recipe: "type[Recipe] | None" = None
    """Its settings, or None if it is never trained. Its shipped recipes are the files in its `recipes` folder."""
    dataset: "Callable[..., Dataset]" = _missing
    """`dataset(snapshot, recipe)` selects what it learns from."""
    train: "Callable[..., Trained]" = _missing
    """`train(dataset, recipe, run)` gives the model's manifest and files."""
    load: Callable[..., Coder] = _missing
    """`load(manifest, files, *, bulk, device)` gives the coder."""
    needs_mentions: bool = False
    """It cannot learn from billed codes alone."""
    evidence_is_window: bool = False
    """Its evidence is a fixed window of text around a word, and not a mention."""
    chosen_on_dev: str | None = None
    """What the held-out encounters decide in training, such as "threshold"."""


def lazy(name: str) -> Callable[..., Any]:
    """The function `module:name`, imported at its first call, so that coding never loads what only training needs."""
    return lambda *arguments, **options: pkgutil.resolve_name(name)(*arguments, **options)


SHARDED = lazy("medcode_spark.training.datasets.sharded:TrainingDataset.select")
"""The dataset of a family that streams token shards, and so learns from any number of encounters."""
IN_MEMORY = lazy("medcode_spark.training.datasets.in_memory:select_corpus")
"""The dataset of a family that is trained on a `Corpus` in the driver's memory."""


def family_of(kind: str) -> Family:
    if kind not in FAMILIES:
        raise ModelError(f"This release has no model of kind {kind!r}. Upgrade medcode-spark to use it.")
    return importlib.import_module(FAMILIES[kind]).FAMILY


def load_coder(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> Coder:
    return family_of(manifest.kind).load(manifest, files, bulk=bulk, device=device)
