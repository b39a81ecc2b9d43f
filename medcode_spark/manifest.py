"""A saved model: a folder with a manifest and files that run no code when loaded."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, SerializeAsAny, ValidationError

from medcode_spark.errors import ModelError
from medcode_spark.records import Code
from medcode_spark.storage import Location
from medcode_spark.text.profile import Profile

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


Saved = TypeVar("Saved", bound="SavedSettings")


class SavedSettings(BaseModel):
    """What a coder needs beside its files, such as its tokenizer. Each family declares its own in a subclass."""

    model_config = ConfigDict(frozen=True, extra="allow")

    def read_as(self, kind: type[Saved]) -> Saved:
        return kind.model_validate(self.model_dump())


ModelParts = tuple[SavedSettings, dict[str, bytes]]
"""A manifest's `settings`, and the model's files by name."""


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: str
    format_version: int = FORMAT_VERSION
    systems: tuple[str, ...]
    categories: tuple[str, ...] | None = None
    """The note categories that the model reads; None for all."""
    threshold: float
    settings: SerializeAsAny[SavedSettings] = SavedSettings()
    requirements: tuple[str, ...] = ()
    """The packages that its coder imports, beyond those that every model needs."""
    recipe: dict[str, Any] = {}
    """A record of the settings that it was trained with, as the release that trained it named them."""
    splits: tuple[str, ...] = ()
    """The splits that it was trained on."""
    table_versions: dict[str, int] = {}
    synthetic: bool = False
    holds_annotated_mentions: bool = False
    open_code_set: bool = False
    """Its labels are the whole code set, not only the codes that it was trained on."""
    parents: bool = False
    """It suggests a category where it is unsure of the code."""
    rules_off: tuple[str, ...] = ()
    """The guideline rules that its training labels did not follow, and that therefore do not change its codes."""
    least_total: float = 0
    """Where a case's scores in one system add up to less, a CodiEsp submission ranks none of them."""
    labels: tuple[Code, ...]
    descriptions: tuple[str | None, ...]
    top_codes: tuple[Code, ...] = ()
    """The most frequent codes when it was trained, in order."""
    profile: Profile | None = None
    files: dict[str, str] = {}
    """Each file's SHA-256."""
    digest: str = ""

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [("kind", self.kind), ("labels", len(self.labels)), ("digest", self.digest)]


def save_model(parent: Location, manifest: Manifest, files: Mapping[str, bytes]) -> Location:
    """Writes a folder named by the model's digest. The manifest goes last, so its presence means whole."""
    content = manifest.model_dump(mode="json")
    content["files"] = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    content["digest"] = _digest(content)
    folder = parent / content["digest"]
    for name, data in files.items():
        (folder / name).write_bytes(data)
    (folder / MANIFEST).write_json(content)
    return folder


def is_model(folder: Location) -> bool:
    return (folder / MANIFEST).exists()


def find_model(folder: Location) -> Location | None:
    """The model at this place: the folder itself, or the one that MLflow keeps inside it."""
    inner = (folder / "data").children() if (folder / "MLmodel").exists() else []
    return next((candidate for candidate in (folder, *inner) if is_model(candidate)), None)


def read_manifest(folder: Location) -> Manifest:
    try:
        content = (folder / MANIFEST).read_json()
        if (version := content["format_version"]) != FORMAT_VERSION:
            raise ModelError(
                f"{folder} has model format {version}; this release reads {FORMAT_VERSION}. Upgrade medcode-spark."
            )
        if content["digest"] == _digest(content):
            return Manifest.model_validate(content)
    except FileNotFoundError:
        raise ModelError(f"{folder} is not a model: it has no {MANIFEST}.") from None
    except (ValueError, KeyError, TypeError, ValidationError):
        pass
    raise ModelError(f"{folder / MANIFEST} is damaged or was edited. Restore the model, or train it again.")


def read_files(folder: Location, manifest: Manifest) -> dict[str, bytes]:
    files = {}
    for name, expected in manifest.files.items():
        file = folder / name
        files[name] = file.read_bytes() if file.exists() else b""
        if hashlib.sha256(files[name]).hexdigest() != expected:
            raise ModelError(f"{file} is missing or damaged. Restore the model, or train it again.")
    return files


def copy_model(folder: Location, parent: Location) -> Location:
    manifest = read_manifest(folder)
    target = parent / manifest.digest
    if not is_model(target):
        for name, data in read_files(folder, manifest).items():
            (target / name).write_bytes(data)
        (target / MANIFEST).write_bytes((folder / MANIFEST).read_bytes())
    return target


def _digest(content: Mapping[str, Any]) -> str:
    canonical = json.dumps({**content, "digest": ""}, sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]
