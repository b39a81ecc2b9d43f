"""Where a lakehouse's tables and files are. Nothing here needs Spark."""

import os
import re
from dataclasses import dataclass

from medcode_spark.errors import MedcodeError
from medcode_spark.storage import Location, PathLike

FORMAT_VERSION = 4
_CATALOG_SCHEMA = re.compile(r"([\w-]+)\.([\w-]+)")


@dataclass(frozen=True)
class Lakehouse:
    files: Location
    """Models, embeddings, checkpoints and scratch files; and the tables, unless a catalog has them."""
    catalog_schema: str | None = None

    @classmethod
    def at(cls, place: "LakehouseLike", files: str | None = None) -> "Lakehouse":
        """A folder, a storage URI or `catalog.schema`, whose `files` default to its volume `medcode`."""
        if isinstance(place, Lakehouse):
            return place
        match = _CATALOG_SCHEMA.fullmatch(place) if isinstance(place, str) else None
        if match is None or os.path.isdir(match[0]):
            return cls(Location.of(place))
        volume = f"/Volumes/{match[1]}/{match[2]}/medcode"
        return cls(Location.of(files or os.environ.get("MEDCODE_FILES") or volume), match[0])

    def __str__(self) -> str:
        return self.catalog_schema or self.files.uri

    def sql_name(self, table: str) -> str:
        if self.catalog_schema:
            return ".".join(f"`{part}`" for part in (*self.catalog_schema.split("."), table))
        return f"delta.`{(self.files / table).uri.replace('`', '``')}`"

    @property
    def scratch(self) -> Location:
        return self.files / "scratch"

    @property
    def embeddings(self) -> Location:
        return self.files / "embeddings"

    @property
    def checkpoints(self) -> Location:
        return self.files / "checkpoints"

    @property
    def models(self) -> Location:
        return self.files / "models"

    @property
    def tuning(self) -> Location:
        return self.files / "tuning"

    @property
    def periods(self) -> Location:
        return self.files / "periods.json"

    @property
    def loaded_exports(self) -> Location:
        return self.files / "sources"

    @property
    def releases(self) -> Location:
        return self.files / "releases"

    def exists(self) -> bool:
        """Raises for a lakehouse that a later release wrote."""
        if not self._marker.exists():
            return False
        if (version := self.format_version()) > FORMAT_VERSION:
            raise MedcodeError(
                f"{self} has table format {version}; this release reads {FORMAT_VERSION}. Upgrade medcode-spark."
            )
        return True

    def format_version(self) -> int:
        return self._marker.read_json()["format_version"] if self._marker.exists() else FORMAT_VERSION

    def require(self) -> "Lakehouse":
        if not self.exists():
            raise MedcodeError(f"There is no lakehouse at {self}. Check --lakehouse, or run `medcode ingest` first.")
        return self

    def mark_current(self) -> None:
        self._marker.write_json({"format_version": FORMAT_VERSION})

    @property
    def _marker(self) -> Location:
        return self.files / "lakehouse.json"


LakehouseLike = PathLike | Lakehouse
