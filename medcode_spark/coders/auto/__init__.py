"""`auto` is no model: it looks at the data, and chooses the recipe of another family."""

from medcode_spark.coders.auto.settings import AutoRecipe
from medcode_spark.coders.families import Family

FAMILY = Family(recipe=AutoRecipe)
