"""`auto` takes the settings of every recipe that it can choose."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import ConfigDict, model_validator

from medcode_spark.coders.families import lazy
from medcode_spark.coders.recipes import load_each
from medcode_spark.training.recipe import Recipe

if TYPE_CHECKING:
    from medcode_spark.lakehouse.tables import Snapshot

_CHOICES = ("linker", "mvc-rlda")


class AutoRecipe(Recipe):
    model_config = ConfigDict(extra="allow")

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_dump(exclude={"kind"}, exclude_unset=True)

    def choices(self) -> dict[str, Recipe]:
        """By name, each with those of the settings that it has."""
        return dict(zip(_CHOICES, load_each(_CHOICES, self.settings, "auto"), strict=True))

    def for_data(self, snapshot: "Snapshot") -> tuple[Recipe, str]:
        return lazy(f"{__package__}.choose:choose_recipe")(snapshot, self)

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        self.choices()
        return self
