"""Reads a recipe, follows what it extends, and reports all its mistakes at once."""

import difflib
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib import resources
from typing import Any

from pydantic import ValidationError

from medcode_spark.errors import MedcodeError
from medcode_spark.fitting.settings import FitSettings
from medcode_spark.recipes.kinds import KINDS, AutoRecipe, BertRecipe, CrfRecipe, EnsembleRecipe, LinkerRecipe, Recipe
from medcode_spark.settings import Settings, parse_yaml
from medcode_spark.storage import Location, PathLike

RecipeLike = PathLike | Recipe
AUTO_CHOICES = ("linker", "mvc-rlda")
_MOST_EXTENSIONS = 10


def shipped_recipes() -> list[str]:
    names = (file.name for file in resources.files("medcode_spark.recipes").iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def load_recipe(recipe: RecipeLike, overrides: Mapping[str, Any] | None = None) -> Recipe:
    if isinstance(recipe, AutoRecipe):
        values = {"kind": "auto", **recipe.settings}
    else:
        values = recipe.model_dump() if isinstance(recipe, Settings) else _read(os.fspath(recipe), depth=0)
    values |= overrides or {}
    if not isinstance(kind := values["kind"], str) or kind not in KINDS:
        raise MedcodeError(f"Bad settings: kind must be one of {', '.join(KINDS)}.")
    if kind == "auto":
        return _load_auto({key: value for key, value in values.items() if key != "kind"})
    try:
        loaded = KINDS[kind].model_validate(values)
    except ValidationError as error:
        problems = dict.fromkeys(_describe(problem, kind) for problem in error.errors())
        raise MedcodeError(f"Bad settings: {'; '.join(problems)}.") from None
    if isinstance(loaded, EnsembleRecipe):
        load_members(loaded)
    return loaded


def load_choice(auto: AutoRecipe, name: str) -> Recipe:
    """One of `AUTO_CHOICES`, with those of the settings that it has."""
    return load_each(AUTO_CHOICES, auto.settings, "auto")[AUTO_CHOICES.index(name)]


def load_each(recipes: Sequence[RecipeLike], settings: Mapping[str, Any], purpose: str) -> list[Recipe]:
    """Each recipe with those of the settings that it has. A setting that none has is a mistake."""
    loaded = [load_recipe(recipe) for recipe in recipes]
    known = {key for recipe in loaded for key in type(recipe).model_fields}
    if unknown := [_not_a_setting(str(key), purpose, known) for key in settings if key not in known]:
        raise MedcodeError(f"Bad settings: {'; '.join(unknown)}.")
    return [
        load_recipe(recipe, {key: value for key, value in settings.items() if key in type(recipe).model_fields})
        for recipe in loaded
    ]


def load_members(ensemble: EnsembleRecipe) -> list[CrfRecipe | BertRecipe | LinkerRecipe]:
    """Each has its own settings, but the ensemble's `min_patients` and `seed`."""
    members = []
    for entry in ensemble.members:
        own = {"extends": entry} if isinstance(entry, str) else dict(entry)
        name = str(own.pop("extends", ""))
        if _read(name, depth=0)["kind"] not in ("crf", "bert", "linker"):
            raise MedcodeError(f"{name} cannot be a member of an ensemble. Members are crf, bert or linker recipes.")
        member = load_recipe(name, own | ensemble.part(FitSettings).model_dump())
        assert isinstance(member, CrfRecipe | BertRecipe | LinkerRecipe)
        members.append(member)
    return members


def parse_overrides(pairs: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts, each value as YAML."""
    overrides = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise MedcodeError(f"--set takes KEY=VALUE, as in max_epochs=5, not {pair!r}.")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides


def _load_auto(settings: dict[str, Any]) -> AutoRecipe:
    load_each(AUTO_CHOICES, settings, "auto")
    return AutoRecipe(kind="auto", settings=settings)


def _read(name: str, depth: int, beside: Location | None = None) -> dict[str, Any]:
    file = beside / name if beside and not os.path.isabs(name) else Location.of(name)
    if name in shipped_recipes():
        content = resources.files("medcode_spark.recipes").joinpath(f"{name}.yaml").read_bytes()
    elif file.exists() and not file.is_folder():
        content = file.read_bytes()
    else:
        raise MedcodeError(f"There is no recipe {name}. Give a YAML file or one of: {', '.join(shipped_recipes())}.")
    values = parse_yaml(content, name)
    if not isinstance(values, dict) or not {"extends", "kind"} & values.keys():
        raise MedcodeError(f"{name} is not a recipe. It needs `key: value` lines, such as `extends: mvc-rlda`.")
    if depth == _MOST_EXTENSIONS:
        raise MedcodeError(f"{name} extends itself. Let it extend a shipped recipe.")
    parent = values.pop("extends", None)
    return values if parent is None else _read(str(parent), depth + 1, file.parent) | values


def _describe(problem: Mapping[str, Any], kind: str) -> str:
    key = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        return _not_a_setting(key, kind, KINDS[kind].model_fields)
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message[0].lower()}{message[1:]}"


def _not_a_setting(key: str, kind: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(key, known, n=1)
    return f"{key} is not a setting of {kind}" + (f" (did you mean {close[0]}?)" if close else "")
