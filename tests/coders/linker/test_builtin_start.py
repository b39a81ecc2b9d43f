"""The linker starts from `builtin:icd10`. All the notes here are synthetic."""

from dataclasses import replace

import numpy as np
import pytest

from medcode_spark.coders.builtin.build import builtin_model
from medcode_spark.coders.linker.training.blending import _is_clearly_better
from medcode_spark.coders.linker.training.builtin_coder import builtin_for
from medcode_spark.coders.model import Model
from medcode_spark.manifest import save_model
from medcode_spark.records import Case, Code, Encounter, Note
from medcode_spark.storage import Location
from medcode_spark.training.corpus import Corpus
from tests.support.clinic import LINKER, fit

ICD10 = ("ICD10CM", "ICD10PCS")
USUAL = {"Hypertension": "I10", "Asthma": "J45.909", "Hypothyroidism": "E03.9", "Gout": "M10.9", "Anemia": "D64.9"}
NOTES = ["CHF. AKI. T2DM.", "Assessment: NSTEMI. Denies fever.", "Call the clinic.", "Procedure: open appendectomy."]


def encounter(text, name="e"):
    return Encounter(name, (Note(name, text),))


def corpus_of(codes, count):
    """Each case lists two of the conditions."""
    random, cases = np.random.default_rng(0), []
    for name in map(str, range(count)):
        first, second = random.choice(list(codes), 2, replace=False)
        text = f"The patient came for a routine visit.\nAssessment:\n1. {first}.\n2. {second}."
        cases.append(Case(encounter(text, name), name, frozenset(Code("ICD10CM", codes[c]) for c in (first, second))))
    return Corpus(("ICD10CM",), cases)


def trained(corpus, folder):
    result = fit(corpus, LINKER)
    return Model.load(save_model(Location.of(folder), result.manifest, result.files))


def assigned(model, text):
    """Each code with the words of its evidence."""
    (found,) = model.suggest([encounter(text)])
    return {one.code: text[slice(*one.evidence[0].spans[0])] for one in found if one.assigned}


@pytest.fixture(scope="module")
def builtin():
    return Model.load(builtin_model())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its notes have a phrase of their own, and its coders bill gout as idiopathic."""
    corpus = corpus_of(USUAL | {"Gout": "M10.00", "Blue folder pathway": "Z79.01"}, 40)
    return trained(corpus, tmp_path_factory.mktemp("site"))


def test_with_no_labels_it_gives_what_the_builtin_coder_gives(builtin, tmp_path):
    encounters = list(map(encounter, NOTES))
    suggestions = trained(Corpus(ICD10, ()), tmp_path).suggest(encounters)
    assert suggestions == builtin.suggest(encounters)
    assert {one.code for one in suggestions[0] if one.assigned} == {"I50.9", "N17.9", "E11.9"}


def test_labels_that_teach_nothing_new_leave_the_builtin_coder_as_it_is(builtin):
    corpus = corpus_of(USUAL, 12)
    result = fit(corpus, LINKER)
    assert result.files.keys() == builtin.manifest.files.keys()
    assert result.metrics == {"builtin_micro_f1": 1}
    assert "did not clearly improve" in result.notes[0]
    assert {code.system for code in result.manifest.labels} == {"ICD10CM"}
    likely = np.flatnonzero(result.out_of_fold[[0]].toarray() > 0.5)  # an ensemble reads these
    assert {result.manifest.labels[label] for label in likely} == corpus.cases[0].codes


def test_it_learns_a_sites_own_phrases_and_choice_of_code(builtin, site):
    text = "Assessment:\n1. Gout.\n2. Blue folder pathway."
    assert assigned(builtin, text).keys() == {"M10.9"}
    assert assigned(site, text).keys() == {"M10.00", "Z79.01"}


@pytest.mark.parametrize("text", NOTES[:3])
def test_training_keeps_the_codes_and_evidence_of_conditions_that_it_never_met(builtin, site, text):
    assert assigned(site, text) == assigned(builtin, text)


def test_another_system_beside_icd10_is_coded_from_its_titles(builtin, tmp_path):
    corpus = Corpus(("ICD10CM", "LOCAL"), (), titles={Code("LOCAL", "H1"): "Home oxygen therapy programme"})
    model = trained(corpus, tmp_path)
    assert assigned(model, "CHF. Home oxygen therapy programme.").keys() >= {"I50.9", "H1"}
    assert assigned(model, NOTES[1]) == assigned(builtin, NOTES[1])
    assert assigned(model, NOTES[2]) == {}


def test_it_is_left_out_of_other_languages_and_systems():
    spanish = "Varón de 60 años que acude por fiebre y dolor abdominal. Diagnóstico: apendicitis aguda."
    assert builtin_for(Corpus(ICD10, [Case(encounter(spanish), "p")])) is None
    assert builtin_for(Corpus(ICD10, (), titles={Code("ICD10CM", "R50.9"): "Fiebre, no especificada"})) is None
    assert builtin_for(replace(corpus_of(USUAL, 3), systems=("ICD9CM",))) is None


@pytest.mark.parametrize(
    ("cases", "gains", "losses", "expected"), [(40, 12, 1, 1), (40, 5, 4, 0), (40, 0, 0, 0), (5, 5, 0, 0)]
)
def test_the_blend_must_win_on_many_cases(cases, gains, losses, expected):
    theirs = np.tile([1, 4], (cases, 1))
    ours = theirs.copy()
    ours[:gains, 0] += 1
    ours[gains : gains + losses, 0] -= 1
    assert _is_clearly_better(ours, theirs) == bool(expected)
