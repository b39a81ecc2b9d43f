"""Finds the model that a user names."""

import os
from typing import TYPE_CHECKING

from medcode_spark.errors import ModelError
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.manifest import find_model
from medcode_spark.storage import Location, PathLike

if TYPE_CHECKING:
    from medcode_spark.registry.store import Registry


def open_registry(lakehouse: Lakehouse) -> "Registry":
    from medcode_spark.registry.store import Registry  # MLflow takes seconds to import

    return Registry(_own_store(lakehouse), lakehouse.models, lakehouse.catalog_schema)


def has_registry(lakehouse: Lakehouse) -> bool:
    from medcode_spark.registry.store import points_elsewhere

    return _own_store(lakehouse) is not None or points_elsewhere()


def _own_store(lakehouse: Lakehouse) -> Location | None:
    return lakehouse.files / "mlflow" if lakehouse.files.is_local and not lakehouse.catalog_schema else None


def resolve_model(model: PathLike, lakehouse: LakehouseLike | None) -> tuple[str, Location]:
    """A name for the model that does not move, and its folder. An alias is read here, once."""
    if str(model).startswith("builtin:"):
        from medcode_spark.coders.builtin.build import NAME, builtin_model

        if str(model) != NAME:
            raise ModelError(f"There is no model {model}. The built-in one is {NAME}.")
        return NAME, builtin_model()
    if folder := find_model(Location.of(model)):
        return folder.uri, folder
    if lakehouse is None:
        raise ModelError(f"{model} is not a model's folder. For a registered name, give --lakehouse too.")
    return open_registry(Lakehouse.at(lakehouse).require()).resolve(os.fspath(model))
