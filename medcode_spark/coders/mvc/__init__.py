"""MVC-LDA, MVC-RLDA and CAML: convolutions over word vectors, with attention for each code."""

from medcode_spark.coders.families import SHARDED, Family, lazy
from medcode_spark.coders.mvc.settings import MvcRecipe

FAMILY = Family(
    recipe=MvcRecipe,
    dataset=SHARDED,
    train=lazy(f"{__name__}.training:train"),
    load=lazy(f"{__name__}.coder:load"),
    evidence_is_window=True,
    chosen_on_dev="epoch and threshold",
)
