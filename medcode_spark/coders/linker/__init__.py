"""The linker: it finds terms in a text, and ranks the codes that they point to."""

from medcode_spark.coders.families import Family, lazy
from medcode_spark.coders.linker.settings import LinkerRecipe

FAMILY = Family(
    recipe=LinkerRecipe,
    dataset=lazy(f"{__name__}.training.dataset:select_corpus"),
    train=lazy(f"{__name__}.training.train:train"),
    load=lazy(f"{__name__}.coder:load"),
)
