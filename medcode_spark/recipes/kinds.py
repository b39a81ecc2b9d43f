"""The settings that each kind of recipe takes."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, ValidationInfo, field_validator

from medcode_spark.corpus.settings import CaseSettings, Names, TextSettings, TopSettings
from medcode_spark.fitting.settings import BertSettings, CrfSettings, FitSettings, LinkerSettings
from medcode_spark.models.settings import LeamSettings, MvcSettings
from medcode_spark.models.svm import SvmSettings
from medcode_spark.settings import Settings
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.training.settings import LoopSettings, Word2VecSettings


class ShardRecipe(TextSettings, TopSettings, Tokenizer):
    """Trained on token shards, so on any number of encounters."""

    kind: str


class NetworkRecipe(LoopSettings, Word2VecSettings, ShardRecipe):
    workers: PositiveInt = 1
    engine: Literal["horovod", "torch"] | None = None
    """None means one process for one worker, and Horovod for more."""
    new_codes: Names | None = None
    """Codes to learn from their titles alone, each as `SYSTEM:CODE`."""

    @field_validator("new_codes")
    @classmethod
    def _need_title_examples(cls, codes: Names | None, info: ValidationInfo) -> Names | None:
        if codes and not info.data.get("title_examples"):
            raise ValueError("they are learnt from title_examples, so set that too, or train mvc-titles")
        return codes


class MvcRecipe(MvcSettings, NetworkRecipe):
    kind: Literal["mvc"]


class LeamRecipe(LeamSettings, NetworkRecipe):
    kind: Literal["leam"]


class SvmRecipe(SvmSettings, ShardRecipe):
    kind: Literal["svm"]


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
Recipe = NetworkRecipe | SvmRecipe | CaseRecipe | AutoRecipe
KINDS: dict[str, type[Recipe]] = {
    "mvc": MvcRecipe,
    "leam": LeamRecipe,
    "svm": SvmRecipe,
    "crf": CrfRecipe,
    "bert": BertRecipe,
    "linker": LinkerRecipe,
    "ensemble": EnsembleRecipe,
    "auto": AutoRecipe,
}
