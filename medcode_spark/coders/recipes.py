"""Reads a recipe, follows what it extends, and reports all its mistakes at once."""

import difflib
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any

from pydantic import ValidationError

from medcode_spark.coders.families import FAMILIES, family_of
from medcode_spark.errors import MedcodeError
from medcode_spark.settings import describe_problem, parse_yaml, read_yaml
from medcode_spark.storage import Location, PathLike
from medcode_spark.training.recipe import Recipe

RecipeLike = PathLike | Recipe
_MOST_EXTENSIONS = 10


def shipped_recipes() -> dict[str, Traversable]:
    """The file of each, by name."""
    folders = (resources.files(package) / "recipes" for package in FAMILIES.values())
    files = (file for folder in folders if folder.is_dir() for file in folder.iterdir())
    return {file.name.removesuffix(".yaml"): file for file in files}


def recipe_class(kind: object) -> type[Recipe]:
    if isinstance(kind, str) and kind in FAMILIES and (found := family_of(kind).recipe):
        return found
    raise MedcodeError(f"Bad settings: kind must be one of {', '.join(k for k in FAMILIES if family_of(k).recipe)}.")


def load_recipe(recipe: RecipeLike, overrides: Mapping[str, Any] | None = None) -> Recipe:
    values = recipe.model_dump(exclude_unset=True) if isinstance(recipe, Recipe) else read_recipe(os.fspath(recipe))
    values |= overrides or {}
    try:
        return recipe_class(values["kind"]).model_validate(values)
    except ValidationError as error:
        problems = dict.fromkeys(_describe(problem, values["kind"]) for problem in error.errors())
        raise MedcodeError(f"Bad settings: {'; '.join(problems)}.") from None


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


def parse_overrides(pairs: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts, each value as YAML."""
    overrides = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise MedcodeError(f"--set takes KEY=VALUE, as in max_epochs=5, not {pair!r}.")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides


def read_recipe(name: str, depth: int = 0, beside: Location | None = None) -> dict[str, Any]:
    """The values of a shipped recipe or a file, over those of what it extends."""
    file, shipped = beside / name if beside and not os.path.isabs(name) else Location.of(name), shipped_recipes()
    if name in shipped:
        values = parse_yaml(shipped[name].read_bytes(), name)
    elif file.exists() and not file.is_folder():
        values = read_yaml(file)
    else:
        raise MedcodeError(f"There is no recipe {name}. Give a YAML file or one of: {', '.join(sorted(shipped))}.")
    if not isinstance(values, dict) or not {"extends", "kind"} & values.keys():
        raise MedcodeError(f"{name} is not a recipe. It needs `key: value` lines, such as `extends: mvc-rlda`.")
    if depth == _MOST_EXTENSIONS:
        raise MedcodeError(f"{name} extends itself. Let it extend a shipped recipe.")
    parent = values.pop("extends", None)
    return values if parent is None else read_recipe(str(parent), depth + 1, file.parent) | values


def _describe(problem: Mapping[str, Any], kind: str) -> str:
    if problem["type"] == "extra_forbidden":
        return _not_a_setting(str(problem["loc"][0]), kind, recipe_class(kind).model_fields)
    return describe_problem(problem)


def _not_a_setting(key: str, kind: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(key, known, n=1)
    return f"{key} is not a setting of {kind}" + (f" (did you mean {close[0]}?)" if close else "")
