"""`auto`: picks the recipe for the data at hand."""

from medcode_spark.lakehouse.tables import Tables
from medcode_spark.pipelines.train_cases import CASE_TABLES, Selection
from medcode_spark.recipes.kinds import AutoRecipe, LinkerRecipe, Recipe
from medcode_spark.recipes.recipe import load_choice

# Below this, most codes have a handful of examples: too few for a network that starts from nothing.
_ENCOUNTERS_FOR_MVC = 5_000


def choose_recipe(tables: Tables, auto: AutoRecipe) -> tuple[Recipe, str]:
    """The recipe, and a sentence that says why."""
    linker = load_choice(auto, "linker")
    assert isinstance(linker, LinkerRecipe)
    data = Selection.of(tables.snapshot(CASE_TABLES), linker)
    size = f"{data.count:,} training encounters"
    if not data.count:
        name, why = "linker", "no training encounter has codes, and it alone can work from the codes' titles"
    elif data.chars > linker.max_chars:
        name, why = "mvc-rlda", f"the {size} hold more text than the linker's limit of {linker.max_chars:,} characters"
    elif data.mentions:
        name, why = "linker", f"the {size} have {data.mentions:,} annotated mentions, of which it makes the best use"
    elif data.count >= _ENCOUNTERS_FOR_MVC:
        name, why = "mvc-rlda", f"{size} with billed codes alone are enough to learn each code from its examples"
    else:
        name, why = "linker", f"{size} with billed codes alone are too few for a network, and it also has the titles"
    chosen = load_choice(auto, name)
    unused = [key for key in auto.settings if key not in type(chosen).model_fields]
    return chosen, f"Chose {name}: {why}." + (f" It has no use for {', '.join(unused)}." if unused else "")
