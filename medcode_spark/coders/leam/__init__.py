"""LEAM: attention by the similarity of words to label vectors."""

from medcode_spark.coders.families import SHARDED, Family, lazy
from medcode_spark.coders.leam.settings import LeamRecipe

FAMILY = Family(
    recipe=LeamRecipe,
    dataset=SHARDED,
    train=lazy(f"{__name__}.training:train"),
    load=lazy(f"{__name__}.coder:load"),
    chosen_on_dev="epoch and threshold",
)
