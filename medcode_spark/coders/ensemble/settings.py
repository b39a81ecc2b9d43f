"""The ensemble's settings, and the recipes of its members."""

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeFloat, model_validator

from medcode_spark.coders.recipes import load_recipe, read_recipe, recipe_class
from medcode_spark.errors import MedcodeError
from medcode_spark.manifest import SavedSettings
from medcode_spark.training.recipe import InMemoryRecipe, Recipe
from medcode_spark.training.settings import Folds


class EnsembleRecipe(InMemoryRecipe):
    members: Annotated[tuple[str | dict[str, Any], ...], Field(min_length=2)] = ("linker", "crf")
    """Each a recipe's name or file, or its settings with `extends`."""
    folds: Folds = 5
    least_total: NonNegativeFloat = 0
    """See `Manifest.least_total`."""

    def member_recipes(self) -> list[Recipe]:
        """Each has its own settings, but the ensemble's `min_patients` and `seed`."""
        recipes = []
        for entry in self.members:
            own = {"extends": entry} if isinstance(entry, str) else dict(entry)
            name = str(own.pop("extends", ""))
            member = recipe_class(read_recipe(name)["kind"])
            if not issubclass(member, InMemoryRecipe) or member is EnsembleRecipe:
                raise MedcodeError(
                    f"{name} cannot be a member of an ensemble. Members are crf, bert or linker recipes."
                )
            recipes.append(load_recipe(name, own | {"min_patients": self.min_patients, "seed": self.seed}))
        return recipes

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        self.member_recipes()
        return self


class SavedEnsemble(SavedSettings):
    members: tuple[str, ...]
    """The kind of each."""
    weights: tuple[float, ...]
