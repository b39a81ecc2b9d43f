"""A conditional random field that tags mentions, which the nearest training mentions normalise."""

from medcode_spark.coders.crf.settings import CrfRecipe
from medcode_spark.coders.families import IN_MEMORY, Family, lazy

FAMILY = Family(
    recipe=CrfRecipe,
    dataset=IN_MEMORY,
    train=lazy(f"{__name__}.training:train"),
    load=lazy(f"{__name__}.coder:load"),
    needs_mentions=True,
)
