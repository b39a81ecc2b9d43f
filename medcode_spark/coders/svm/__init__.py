"""Linear SVMs on tf-idf, flat or along the ICD tree."""

from medcode_spark.coders.families import SHARDED, Family, lazy
from medcode_spark.coders.svm.settings import SvmRecipe

FAMILY = Family(
    recipe=SvmRecipe,
    dataset=SHARDED,
    train=lazy(f"{__name__}.training:train"),
    load=lazy(f"{__name__}.coder:load"),
    chosen_on_dev="threshold",
)
