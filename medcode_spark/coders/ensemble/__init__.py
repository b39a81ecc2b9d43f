"""Several coders as one, by a logistic regression on their scores."""

from medcode_spark.coders.ensemble.settings import EnsembleRecipe
from medcode_spark.coders.families import IN_MEMORY, Family, lazy

FAMILY = Family(
    recipe=EnsembleRecipe,
    dataset=IN_MEMORY,
    train=lazy(f"{__name__}.training:train"),
    load=lazy(f"{__name__}.coder:load"),
)
