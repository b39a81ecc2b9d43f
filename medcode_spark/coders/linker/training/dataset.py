"""The linker's training cases. It alone can do without any, since it has the code books and titles."""

from medcode_spark.coders.linker.settings import LinkerRecipe
from medcode_spark.codes.systems import DEFAULT_SYSTEMS
from medcode_spark.lakehouse.tables import Snapshot
from medcode_spark.training.corpus import Corpus
from medcode_spark.training.datasets.in_memory import Selection
from medcode_spark.training.datasets.labels import training_codes


def select(snapshot: Snapshot, recipe: LinkerRecipe) -> Selection:
    # Where codes exist but none is selected, a setting is mistyped, and `Selection.of` says so.
    if recipe.titles_only or training_codes(snapshot, recipe.use_decisions).isEmpty():
        return Selection(snapshot, recipe, recipe.systems or DEFAULT_SYSTEMS, snapshot["encounters"].limit(0))
    return Selection.of(snapshot, recipe)


def select_corpus(snapshot: Snapshot, recipe: LinkerRecipe) -> Corpus:
    return select(snapshot, recipe).gather()
