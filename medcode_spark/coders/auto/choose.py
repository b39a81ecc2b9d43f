"""`auto`: picks the recipe for the data at hand."""

from medcode_spark.coders.auto.settings import AutoRecipe
from medcode_spark.coders.linker.settings import LinkerRecipe
from medcode_spark.coders.linker.training.dataset import select
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.training.recipe import Recipe

# Below this, most codes have a handful of examples: too few for a network that starts from nothing.
_ENCOUNTERS_FOR_MVC = 5_000


def choose_recipe(snapshot: Snapshot, auto: AutoRecipe) -> tuple[Recipe, str]:
    """The recipe, and a sentence that says why."""
    choices = auto.choices()
    linker = choices["linker"]
    assert isinstance(linker, LinkerRecipe)
    data = select(snapshot, linker)
    size = f"{data.count:,} training encounters"
    if not data.count:
        name, why = "linker", "no training encounter has codes, and it alone can work from the code books and titles"
    elif data.chars > linker.max_chars:
        name, why = "mvc-rlda", f"the {size} hold more text than the linker's limit of {linker.max_chars:,} characters"
    elif data.mentions:
        name, why = "linker", f"the {size} have {data.mentions:,} annotated mentions, of which it makes the best use"
    elif data.count >= _ENCOUNTERS_FOR_MVC:
        name, why = "mvc-rlda", f"{size} with billed codes alone are enough to learn each code from its examples"
    else:
        name, why = "linker", f"{size} with billed codes alone are too few for a network, and it also has the titles"
    chosen = choices[name]
    unused = [key for key in auto.settings if key not in type(chosen).model_fields]
    return chosen, f"Chose {name}: {why}." + (f" It has no use for {', '.join(unused)}." if unused else "")
