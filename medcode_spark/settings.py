"""The base of every component's settings, and the reading of them from a user's YAML."""

from collections.abc import Mapping
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from medcode_spark.errors import InputError
from medcode_spark.storage import Location, PathLike

Part = TypeVar("Part", bound="Settings")


class Settings(BaseModel):
    """Immutable, and strict about keys so that a typo is an error instead of a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def part(self, component: type[Part]) -> Part:
        """One component's settings, out of a recipe that has those of several."""
        return component(**{name: getattr(self, name) for name in component.model_fields})


class _TextLoader(yaml.BaseLoader):
    """Every value stays text, as 250.00 and 0389 must, and a repeated key does not silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        values = super().construct_mapping(node, deep)
        if len(values) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is given twice", problem_mark=node.start_mark)
        return values


def one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | Mapping) else value


def parse_yaml(content: str | bytes, name: object, *, as_text: bool = False) -> Any:
    try:
        return yaml.load(content, _TextLoader) if as_text else yaml.safe_load(content)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise InputError(f"{name} is not valid YAML{place}: {getattr(error, 'problem', 'bad characters')}.") from None


def read_definition(kind: type[Part], given: PathLike | Mapping[str, Any], what: str) -> tuple[Part, Location]:
    """From a YAML file or a dictionary, with the folder that its paths start from. All mistakes come at once."""
    values, folder = given, Location.of(".")
    if not isinstance(given, Mapping):
        if not (file := Location.of(given)).exists() or file.is_folder():
            raise InputError(f"There is no file {file}. Give the {what} as a YAML file.")
        values, folder = parse_yaml(file.read_bytes(), file, as_text=True), file.parent
    try:
        return kind.model_validate(values), folder
    except ValidationError as error:
        problems = dict.fromkeys(map(_describe, error.errors()))
        raise InputError(f"Bad {what}: {'; '.join(problems)}.") from None


def _describe(problem: Mapping[str, Any]) -> str:
    place = ".".join(
        str(part + 1 if isinstance(part, int) else part) for part in problem["loc"] if "[" not in str(part)
    )
    known = {"extra_forbidden": "is not a known key", "missing": "is missing", "model_type": "needs `key: value` lines"}
    message = problem["msg"].removeprefix("Value error, ")
    return (
        f"{place or 'it'} {known[problem['type']]}"
        if problem["type"] in known
        else f"{place or 'it'}: {message[0].lower()}{message[1:]}"
    )
