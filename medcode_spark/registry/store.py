"""The MLflow store of one lakehouse: its runs, model names, versions and aliases."""

import fcntl
import logging
import os
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import mlflow
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from medcode_spark.errors import MedcodeError, ModelError
from medcode_spark.manifest import copy_model, find_model, is_model
from medcode_spark.registry.pyfunc import save_pyfunc
from medcode_spark.storage import Location

CHAMPION, _REPLACED = "champion", "replaced"
_NAME = r"\w[\w.-]*"
_REFERENCE = re.compile(rf"({_NAME})(?:@([\w-]+)|/(\d{{1,9}}))?")
_NOT_FOUND = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE", "NOT_FOUND")


def check_name(name: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise MedcodeError(f"{name!r} cannot name a model. Use letters, digits, `_`, `-` and `.`.")


def unity_name(name: str, catalog_schema: str | None) -> str:
    """Unity Catalog wants three levels, and a plain name goes beside the lakehouse's tables."""
    full = name if "." in name or not catalog_schema else f"{catalog_schema}.{name}"
    if full.count(".") != 2:
        raise MedcodeError(f"Unity Catalog cannot hold a model named {name}. Name it CATALOG.SCHEMA.NAME.")
    return full


def _is_unity() -> bool:
    return mlflow.get_registry_uri().startswith(("databricks-uc", "uc:"))


def points_elsewhere() -> bool:
    return mlflow.is_tracking_uri_set()


class Registry:
    def __init__(self, store: Location | None, models: Location, catalog_schema: str | None = None) -> None:
        """`store` is a local folder for a SQLite store, used unless MLflow has been pointed elsewhere."""
        self._models, self._catalog_schema = models, catalog_schema
        self._artifacts: Location | None = None
        if points_elsewhere():
            self._client = mlflow.MlflowClient()
            return
        if store is None:
            raise MedcodeError(
                "This lakehouse is not a local folder, so MLflow needs a store. Set MLFLOW_TRACKING_URI."
            )
        logging.getLogger("mlflow.store.db.utils").setLevel(logging.WARNING)
        store.make_folder()
        self._artifacts, uri = store / "artifacts", f"sqlite:///{store / 'mlflow.db'}"
        with open((store / "lock").uri, "w") as lock:  # two first users would both create the schema
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._client = mlflow.MlflowClient(uri, uri)

    def start_run(self, name: str, parameters: Mapping[str, Any], parent: str | None = None) -> str:
        tags = {"mlflow.parentRunId": parent} if parent else None
        run_id = self._client.create_run(self._experiment_id(), tags=tags, run_name=name).info.run_id
        self.log_parameters(run_id, parameters)
        return run_id

    @contextmanager
    def running(self, run_id: str) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.set_status(run_id, "FAILED")
            raise
        self.set_status(run_id, "FINISHED")

    def log_parameters(self, run_id: str, parameters: Mapping[str, Any]) -> None:
        self._client.log_batch(run_id, params=[Param(key, str(value)) for key, value in parameters.items()])

    def log_metrics(self, run_id: str, metrics: Mapping[str, float], step: int = 0) -> None:
        now = int(time.time() * 1000)
        self._client.log_batch(run_id, metrics=[Metric(key, value, now, step) for key, value in metrics.items()])

    def log_page(self, run_id: str, name: str, page: str) -> None:
        self._client.log_text(run_id, page, name)

    def set_status(self, run_id: str, status: str) -> None:
        self._client.set_terminated(run_id, status)

    def register(self, run_id: str, name: str, folder: Location) -> tuple[int, bool]:
        """Returns the new version, and whether it is the champion, as a name's first version is."""
        name = self._full_name(name)
        with tempfile.TemporaryDirectory() as work:
            save_pyfunc(copy_model(folder, Location.of(work)), f"{work}/model", run_id)
            self._client.log_artifacts(run_id, f"{work}/model", "model")
        try:
            self._client.create_registered_model(name)
        except MlflowException as error:
            if "ALREADY_EXISTS" not in error.error_code:
                raise
        source = f"{self._client.get_run(run_id).info.artifact_uri}/model"
        version = self._client.create_model_version(name, source, run_id, tags={"digest": folder.name}).version
        first = CHAMPION not in self._client.get_registered_model(name).aliases
        if first:
            self._client.set_registered_model_alias(name, CHAMPION, version)
        return int(version), first

    def resolve(self, reference: str) -> tuple[str, Location]:
        """`NAME/version` and the folder, for `NAME`, `NAME@alias` or `NAME/version`."""
        version = self._find(reference)
        folder = self._models / version.tags.get("digest", "none")
        if not is_model(folder):  # trained on another lakehouse that shares this store
            with tempfile.TemporaryDirectory() as work:
                saved = mlflow.artifacts.download_artifacts(
                    self._client.get_model_version_download_uri(version.name, version.version),
                    dst_path=work,
                    tracking_uri=self._client.tracking_uri,
                )
                folder = copy_model(find_model(Location.of(saved)) or Location.of(saved), self._models)
        return f"{version.name}/{version.version}", folder

    def set_champion(self, candidate: str, *, replacing: str) -> None:
        """Both are `NAME/version`."""
        name, _, version = candidate.partition("/")
        self._client.set_model_version_tag(name, version, _REPLACED, replacing.partition("/")[2])
        self._client.set_registered_model_alias(name, CHAMPION, version)

    def roll_back(self, name: str) -> str:
        champion = self._find(re.split("[@/]", name)[0])
        if _REPLACED not in champion.tags:
            raise MedcodeError(f"{champion.name}/{champion.version} was not promoted over another version.")
        self._client.set_registered_model_alias(champion.name, CHAMPION, champion.tags[_REPLACED])
        return f"{champion.name}/{champion.tags[_REPLACED]}"

    def versions_by_digest(self) -> dict[str, list[str]]:
        """A registry that lists versions without their tags, as Unity Catalog does, gives none."""
        found = defaultdict(list)
        for version in self._client.search_model_versions():
            if isinstance(version.tags, dict) and "digest" in version.tags:
                found[version.tags["digest"]].append(f"{version.name}/{version.version}")
        return found

    def _full_name(self, name: str) -> str:
        return unity_name(name, self._catalog_schema) if points_elsewhere() and _is_unity() else name

    def _find(self, reference: str) -> Any:
        if match := _REFERENCE.fullmatch(reference):
            name, alias, number = self._full_name(match[1]), match[2], match[3]
            try:
                if alias == "latest":  # MLflow keeps this name for itself, but not every registry resolves it
                    versions = self._client.search_model_versions(f"name='{name}'")
                    number = str(max((int(one.version) for one in versions), default=0))
                if number:
                    return self._client.get_model_version(name, number)
                return self._client.get_model_version_by_alias(name, alias or CHAMPION)
            except MlflowException as error:
                if error.error_code not in _NOT_FOUND:
                    raise
        known = ", ".join(model.name for model in self._client.search_registered_models(max_results=20)) or "none"
        raise ModelError(
            f"There is no model {reference}. Give NAME, NAME@alias, NAME/version or a folder. Known names: {known}."
        )

    def _experiment_id(self) -> str:
        # An experiment keeps its artefact folder for good, so a lakehouse that has moved gets a new one.
        default = f"medcode {self._artifacts.parent.parent}" if self._artifacts else "/Shared/medcode"
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", default)
        if experiment := self._client.get_experiment_by_name(name):
            return experiment.experiment_id
        return self._client.create_experiment(name, self._artifacts.uri if self._artifacts else None)
