"""The settings that each kind of recipe takes."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from medcode_spark.corpus.settings import CaseSettings, LabelSettings, TextSettings
from medcode_spark.fitting.settings import BertSettings, CrfSettings, FitSettings, LinkerSettings
from medcode_spark.models.mvc_settings import MvcSettings
from medcode_spark.settings import Settings
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.training.settings import LoopSettings, Word2VecSettings


class MvcRecipe(MvcSettings, LoopSettings, Word2VecSettings, TextSettings, LabelSettings, Tokenizer):
    kind: Literal["mvc"]
    workers: PositiveInt = 1
    engine: Literal["horovod", "torch"] | None = None
    """None means one process for one worker, and Horovod for more."""


class CrfRecipe(CrfSettings, CaseSettings):
    kind: Literal["crf"]


class BertRecipe(BertSettings, CaseSettings):
    kind: Literal["bert"]


class LinkerRecipe(LinkerSettings, CaseSettings):
    kind: Literal["linker"]


class EnsembleRecipe(FitSettings, CaseSettings):
    kind: Literal["ensemble"]
    members: Annotated[tuple[str | dict[str, Any], ...], Field(min_length=2)] = ("linker", "crf")
    """Each a recipe's name or file, or its settings with `extends`."""
    folds: Annotated[int, Field(ge=2, le=20)] = 5


class AutoRecipe(Settings):
    kind: Literal["auto"]
    settings: dict[str, Any]
    """Each goes to the chosen recipe, if that has it."""


CaseRecipe = CrfRecipe | BertRecipe | LinkerRecipe | EnsembleRecipe
Recipe = MvcRecipe | CaseRecipe | AutoRecipe
KINDS: dict[str, type[Recipe]] = {
    "mvc": MvcRecipe,
    "crf": CrfRecipe,
    "bert": BertRecipe,
    "linker": LinkerRecipe,
    "ensemble": EnsembleRecipe,
    "auto": AutoRecipe,
}
