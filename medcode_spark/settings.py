"""The base of every component's settings, and the reading of them from a user's YAML."""

from collections.abc import Mapping
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from medcode_spark.errors import InputError
from medcode_spark.storage import Location, PathLike

Part = TypeVar("Part", bound="Settings")
MAX_YAML_BYTES, MAX_YAML_VALUES, MAX_YAML_DEPTH = 1_000_000, 500_000, 50


class Settings(BaseModel):
    """Immutable, and strict about keys so that a typo is an error instead of a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def part(self, component: type[Part]) -> Part:
        """One component's settings, out of a recipe that has those of several."""
        return component(**{name: getattr(self, name) for name in component.model_fields})


def one_or_many(value: Any) -> Any:
    """Lets a key that takes a list have a single item without brackets."""
    return [value] if isinstance(value, str | Mapping) else value


def read_yaml(file: Location, *, as_text: bool = False) -> Any:
    """As `parse_yaml`, reading no more of the file than the limit allows."""
    with file.open() as content:
        return parse_yaml(content.read(MAX_YAML_BYTES + 1), file, as_text=as_text)


def parse_yaml(content: str | bytes, name: object, *, as_text: bool = False) -> Any:
    """The values in a YAML text, which errors call `name`. With `as_text`, the code 250.00 keeps its zeros."""
    if len(content) > MAX_YAML_BYTES:
        raise InputError(f"{name} is longer than the limit of {MAX_YAML_BYTES:,} bytes for YAML.")
    try:
        loader = yaml.BaseLoader(content) if as_text else yaml.SafeLoader(content)
        if (root := loader.get_single_node()) is None:
            return None
        _check_structure(root, name)
        return loader.construct_document(root)
    except RecursionError:
        raise _too_deep(name) from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", "bad characters, or a bad date or number")
        raise InputError(f"{name} is not valid YAML{place}: {problem}.") from None


def _check_structure(root: yaml.Node, name: object) -> None:
    """Refuses a repeated key, which would silently replace the first, and aliases that loop or multiply."""
    pending, count = [(root, 1)], 0
    while pending:
        node, depth = pending.pop()
        if depth > MAX_YAML_DEPTH:
            raise _too_deep(name)
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
            if len(set(keys)) < len(keys):
                raise yaml.MarkedYAMLError(problem="a key is given twice", problem_mark=node.start_mark)
            children = [child for pair in node.value for child in pair]
        if (count := count + len(children)) > MAX_YAML_VALUES:
            raise InputError(
                f"{name} has more than the limit of {MAX_YAML_VALUES:,} values, with its aliases expanded."
            )
        pending += [(child, depth + 1) for child in children]


def _too_deep(name: object) -> InputError:
    return InputError(f"{name} is nested more deeply than the limit of {MAX_YAML_DEPTH} levels.")


def read_definition(kind: type[Part], given: PathLike | Mapping[str, Any], what: str) -> tuple[Part, Location]:
    """From a YAML file or a dictionary, with the folder that its paths start from. All mistakes come at once."""
    values, folder = given, Location.of(".")
    if not isinstance(given, Mapping):
        if not (file := Location.of(given)).exists() or file.is_folder():
            raise InputError(f"There is no file {file}. Give the {what} as a YAML file.")
        values, folder = read_yaml(file, as_text=True), file.parent
    try:
        return kind.model_validate(values), folder
    except ValidationError as error:
        problems = dict.fromkeys(map(describe_problem, error.errors()))
        raise InputError(f"Bad {what}: {'; '.join(problems)}.") from None


def describe_problem(problem: Mapping[str, Any]) -> str:
    """One of pydantic's errors in plain words, with its place: `notes.1.text is missing`."""
    # A step with a bracket names one of a union's types, which is no key of the user's.
    steps = (str(step + 1 if isinstance(step, int) else step) for step in problem["loc"] if "[" not in str(step))
    place = ".".join(steps) or "it"
    known = {"extra_forbidden": "is not a known key", "missing": "is missing", "model_type": "needs `key: value` lines"}
    if problem["type"] in known:
        return f"{place} {known[problem['type']]}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message[0].lower()}{message[1:]}"
