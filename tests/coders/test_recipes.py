import pytest

from medcode_spark.coders.families import FAMILIES, family_of
from medcode_spark.coders.mvc.ablations import ablation_between, ablations, unregularised_twin
from medcode_spark.coders.recipes import load_recipe, parse_overrides, shipped_recipes
from medcode_spark.errors import MedcodeError
from tests.support.lakehouse import REPOSITORY


@pytest.mark.parametrize("name", shipped_recipes())
def test_shipped_recipes_load(name):
    recipe = load_recipe(name)
    assert recipe.settings == {} if name == "auto" else recipe.min_patients == 3


def test_the_example_settings_load():
    files = (file for file in (REPOSITORY / "conf").glob("*.yaml") if file.stem not in ("mapping", "cohort"))
    recipes = {file.stem: load_recipe(file) for file in files}
    assert recipes.keys() == {"laptop", "cluster", "paper", "lm-bert-cpu", "codiesp", "codiesp-ensemble", "plm-icd-cpu"}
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
    pages = "".join(
        (REPOSITORY / "docs" / page).read_text()
        for page in ("training.md", "span-coders.md", "experiments.md", "plm-icd.md")
    )
    names = {name for kind in FAMILIES if (recipe := family_of(kind).recipe) for name in recipe.model_fields}
    assert [name for name in names if f"`{name}`" not in pages] == []


@pytest.mark.parametrize(
    ("name", "widest", "filters", "weight"),
    [
        ("mvc-lda-dis50", 8, 90, 0),
        ("mvc-lda-dis", 12, 70, 0),
        ("mvc-lda-full", 14, 90, 0),
        ("mvc-rlda-dis50", 12, 90, 0.005),
        ("mvc-rlda-dis", 12, 90, 0.0005),
        ("mvc-rlda-full", 12, 90, 0.0005),
    ],
)
def test_table_2(name, widest, filters, weight):
    recipe = load_recipe(name)
    assert recipe.kernel_sizes == (widest - 6, widest - 4, widest - 2, widest)
    assert (recipe.filters, recipe.description_weight, recipe.numbers) == (filters, weight, "drop")
    assert (recipe.top_codes == 50, recipe.categories is None) == (name.endswith("50"), name.endswith("full"))


def test_ablations_and_twins_are_recognised_by_their_settings():
    def values(name, **settings):
        return load_recipe(name, settings).model_dump(mode="json")

    whole = values("mvc-rlda")
    assert [ablation_between(whole, values("mvc-rlda", **change)) for change in ablations(whole).values()] == [
        *("regulariser", "multi-view", "length-term", "other-notes")
    ]
    assert ablation_between(whole, values("mvc-lda", filters=3)) is None
    assert list(ablations(values("caml"))) == ["other-notes"]
    others = [values(name) for name in ("flat-svm", "caml", "mvc-lda-full", "mvc-lda-dis", "mvc-rlda-dis")]
    assert [unregularised_twin(recipe, others) for recipe in others] == [None, None, None, None, 3]


def test_bert_has_the_papers_schedule():
    recipe = load_recipe("lm-bert")
    assert (recipe.lm_epochs, recipe.lm_batch_size, recipe.lm_learning_rate) == (10, 16, 5e-5)
    assert (recipe.max_epochs, recipe.batch_size, recipe.learning_rate, recipe.window_tokens) == (15, 8, 5e-5, 256)
    assert (recipe.warmup_share * recipe.max_epochs, recipe.cycles) == (2, 2)


def test_auto_hands_each_setting_to_the_recipes_that_have_it():
    auto = load_recipe(load_recipe("auto", {"splits": ["train", "dev"], "max_epochs": 2}))
    assert auto.choices()["linker"].splits == auto.choices()["mvc-rlda"].splits == ("train", "dev")
    assert auto.choices()["mvc-rlda"].max_epochs == 2


def test_members_take_their_own_settings_and_the_ensembles_seed():
    ensemble = load_recipe("ensemble", {"members": ["linker", {"extends": "crf", "l1": 2}], "seed": 7})
    linker, crf = ensemble.member_recipes()
    assert (linker.seed, crf.l1, crf.seed) == (7, 2, 7)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("crf", {"filters": 3}, "filters is not a setting of crf"),
        ("mvc-rlda", {"new_codes": ["ICD10CM:U07.1"]}, "new_codes: they are learnt from title_examples"),
        ("auto", {"split": "dev"}, "did you mean splits"),
        ("auto", {"folds": 1}, "folds: input should be greater"),
        ("linker", {"kind": ["x"]}, "kind must be one of"),
        ("ensemble", {"members": ["linker", "ensemble"]}, "cannot be a member"),
        ("ensemble", {"members": ["linker", {"extends": "crf", "l3": 1}]}, "l3 is not a setting"),
    ],
)
def test_a_setting_that_the_recipe_cannot_take(name, settings, cause):
    with pytest.raises(MedcodeError, match=cause):
        load_recipe(name, settings)
