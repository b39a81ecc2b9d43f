"""Reads a recipe, follows what it extends, and reports all its mistakes at once."""

import difflib
import os
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Any, Literal

import yaml
from pydantic import PositiveInt, ValidationError

from medcode_spark.corpus.settings import LabelSettings, TextSettings
from medcode_spark.errors import MedcodeError
from medcode_spark.models.mvc_settings import MvcSettings
from medcode_spark.storage import Location, PathLike
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.training.settings import LoopSettings, Word2VecSettings

_MOST_EXTENSIONS = 10


class Recipe(MvcSettings, LoopSettings, Word2VecSettings, TextSettings, LabelSettings, Tokenizer):
    kind: Literal["mvc"]
    workers: PositiveInt = 1
    engine: Literal["horovod", "torch"] | None = None
    """None means one process for one worker, and Horovod for more."""


RecipeLike = PathLike | Recipe


def shipped_recipes() -> list[str]:
    names = (file.name for file in resources.files("medcode_spark.recipes").iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def load_recipe(recipe: RecipeLike, overrides: Mapping[str, Any] | None = None) -> Recipe:
    values = recipe.model_dump() if isinstance(recipe, Recipe) else _read(os.fspath(recipe), depth=0)
    try:
        return Recipe.model_validate({**values, **(overrides or {})})
    except ValidationError as error:
        raise MedcodeError(f"Bad settings: {'; '.join(map(_describe, error.errors()))}.") from None


def parse_overrides(pairs: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts, each value as YAML."""
    overrides = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise MedcodeError(f"--set takes KEY=VALUE, as in max_epochs=5, not {pair!r}.")
        overrides[key.strip()] = _parse_yaml(value, f"--set {key}")
    return overrides


def _read(name: str, depth: int, beside: Location | None = None) -> dict[str, Any]:
    file = beside / name if beside and not os.path.isabs(name) else Location.of(name)
    if name in shipped_recipes():
        content = resources.files("medcode_spark.recipes").joinpath(f"{name}.yaml").read_bytes()
    elif file.exists() and not file.is_folder():
        content = file.read_bytes()
    else:
        raise MedcodeError(f"There is no recipe {name}. Give a YAML file or one of: {', '.join(shipped_recipes())}.")
    values = _parse_yaml(content, name)
    if not isinstance(values, dict) or not {"extends", "kind"} & values.keys():
        raise MedcodeError(f"{name} is not a recipe. It needs `key: value` lines, such as `extends: mvc-rlda`.")
    if depth == _MOST_EXTENSIONS:
        raise MedcodeError(f"{name} extends itself. Let it extend a shipped recipe.")
    parent = values.pop("extends", None)
    return values if parent is None else _read(str(parent), depth + 1, file.parent) | values


def _parse_yaml(content: str | bytes, name: str) -> Any:
    try:
        return yaml.safe_load(content)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise MedcodeError(f"{name} is not valid YAML{place}: {getattr(error, 'problem', 'bad characters')}.") from None


def _describe(problem: Mapping[str, Any]) -> str:
    key = str(problem["loc"][0])
    if problem["type"] != "extra_forbidden":
        return f"{key}: {problem['msg'][0].lower()}{problem['msg'][1:]}"
    close = difflib.get_close_matches(key, Recipe.model_fields, n=1)
    return f"{key} is not a setting" + (f" (did you mean {close[0]}?)" if close else "")
