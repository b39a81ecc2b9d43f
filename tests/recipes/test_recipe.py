import pytest

from medcode_spark.errors import MedcodeError
from medcode_spark.recipes.recipe import Recipe, load_recipe, parse_overrides, shipped_recipes
from tests.support.lakehouse import REPOSITORY


@pytest.mark.parametrize("name", shipped_recipes())
def test_shipped_recipes_load(name):
    assert load_recipe(name).min_patients == 3


def test_the_example_settings_load():
    recipes = {file.stem: load_recipe(file) for file in (REPOSITORY / "conf").glob("*.yaml")}
    assert recipes.keys() == {"laptop", "cluster", "paper"}
    assert recipes["laptop"].workers == 1
    assert (recipes["cluster"].workers, recipes["cluster"].engine) == (8, "horovod")
    paper = recipes["paper"]
    assert (paper.numbers, paper.attention, paper.categories) == ("drop", "linear", ("Discharge summary",))


def test_overrides_beat_a_file_which_beats_what_it_extends(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: mvc-lda\nfilters: 7\nseed: 1\n")
    (tmp_path / "own.yaml").write_bytes("extends: base.yaml\r\nseed: 2\r\nmax_epochs: 3\r\n".encode("utf-8-sig"))
    recipe = load_recipe(
        tmp_path / "own.yaml", parse_overrides(["max_epochs=4", "splits=[train,dev]", "learning_rate=1e-2"])
    )
    assert (recipe.description_weight, recipe.filters, recipe.seed, recipe.max_epochs) == (0, 7, 2, 4)
    assert (recipe.splits, recipe.learning_rate) == (("train", "dev"), 0.01)


def test_all_mistakes_are_reported_at_once():
    with pytest.raises(MedcodeError, match=r"filters: input should be greater than 0.*did you mean max_epochs"):
        load_recipe("mvc-rlda", {"max_epoch": 3, "filters": 0})


@pytest.mark.parametrize(
    ("content", "cause"), [("a: [", "not valid YAML"), ("- a", "not a recipe"), ("extends: own.yaml", "extends itself")]
)
def test_a_bad_file(tmp_path, content, cause):
    (tmp_path / "own.yaml").write_text(content)
    with pytest.raises(MedcodeError, match=cause):
        load_recipe(tmp_path / "own.yaml")


def test_the_docs_list_every_setting():
    page = (REPOSITORY / "docs/training.md").read_text()
    assert [name for name in Recipe.model_fields if f"`{name}`" not in page] == []
