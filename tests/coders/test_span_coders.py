import dataclasses
import json
import os
import sys

import numpy as np
import pytest

from medcode_spark.coders.bert.language_model import LanguageTask, _pair, language_model_loader
from medcode_spark.coders.bert.pieces import Window
from medcode_spark.coders.families import load_coder
from medcode_spark.coders.linker.settings import DEFAULT_ENCODER
from medcode_spark.coders.linker.training.meanings import embed_words
from medcode_spark.coders.model import Model
from medcode_spark.errors import MedcodeError
from medcode_spark.inference.evaluator import Evaluator
from medcode_spark.records import Encounter, Note
from medcode_spark.training.pretrained import load_pretrained
from tests.support.clinic import CRF, LINKER, NAME, bert_settings, fit, fitted, make_case, make_corpus, tiny_encoder
from tests.support.lakehouse import REPOSITORY, run

KINDS = ["crf", "bert", "linker", "ensemble"]


def as_model(result):
    return Model(result.manifest, load_coder(result.manifest, result.files, bulk=False, device=None))


def held_out_metrics(result):
    evaluator = Evaluator(as_model(result), [], set(), set())
    evaluator.add(map(make_case, range(100, 130)))
    return evaluator.task.metrics()["all"]


def suggested(result, text):
    (found,) = as_model(result).suggest([Encounter("e", (Note("n", text),))], min_score=0)
    return {one.code: (one.assigned, [text[start:end] for start, end in one.evidence[0].spans]) for one in found}


def without_mentions(corpus):
    return dataclasses.replace(corpus, cases=[dataclasses.replace(case, mentions=()) for case in corpus.cases])


@pytest.mark.parametrize(("kind", "least"), [("crf", 0.85), ("bert", 0.7), ("linker", 0.95), ("ensemble", 0.95)])
def test_each_learns_codes_and_spans_of_a_system_that_is_not_icd(kind, least):
    metrics = held_out_metrics(fitted(kind))
    assert min(metrics["micro_f1"], metrics["span_f1"], metrics["task_map"]) > least


@pytest.mark.parametrize("kind", KINDS)
def test_one_patients_name_is_in_no_file_and_nothing_is_pickled(kind):
    result = fitted(kind)
    stored = b"".join([result.manifest.model_dump_json().encode(), *result.files.values()]).lower()
    assert NAME[:5].lower().encode() not in stored
    assert NAME[-6:].encode() not in stored
    assert {name.rpartition(".")[2] for name in result.files} <= {"json", "safetensors", "lightgbm", "crfsuite"}
    assert result.manifest.holds_annotated_mentions == (kind != "bert")


@pytest.mark.parametrize(("kind", "settings"), [("crf", CRF), ("linker", LINKER)])
def test_fitting_again_gives_the_same_files(kind, settings):
    assert fit(make_corpus(), settings).files == fitted(kind).files


@pytest.mark.parametrize("kind", ["crf", "bert"])
def test_the_papers_systems_need_mentions(kind):
    with pytest.raises(MedcodeError, match="learns from annotated mentions"):
        fit(without_mentions(make_corpus(3)), CRF if kind == "crf" else bert_settings())


def test_the_linker_handles_gaps_overlaps_and_learnt_negation():
    found = suggested(
        fitted("linker"), "She has failure of the left and the right kidney. Never any cough. Chest pain."
    )
    assert found["R1"] == (True, ["failure", "kidney"])
    assert found["P2"] == (True, ["Chest pain"])
    assert not any(found.get(code, [False])[0] for code in ("C1", "P1"))


@pytest.mark.parametrize("kind", ["linker", "linker-untrained"])
def test_the_linker_offers_a_code_that_training_never_had_in_another_spelling(kind):
    assert suggested(fitted(kind), "Treated for esofagitis crónica. She has fever.")["U1"][1] == ["esofagitis crónica"]


def test_with_no_training_the_linker_assigns_from_titles_and_heeds_negation():
    found = suggested(fitted("linker-untrained"), "Hereditary haemochromatosis with chest pain. No acute gastritis.")
    assert {code for code, (assigned, _) in found.items() if assigned} == {"U2", "P2"}


def test_with_billed_codes_alone_the_linker_mines_its_phrases():
    result = fit(dataclasses.replace(without_mentions(make_corpus()), titles={}), LINKER)
    assert held_out_metrics(result)["micro_f1"] > 0.8
    assert not result.manifest.holds_annotated_mentions


def test_a_handful_of_cases_still_gives_a_linker():
    result = fit(dataclasses.replace(make_corpus(4), titles={}), LINKER)
    case = make_case(1)
    (found,) = as_model(result).suggest([case.encounter])
    assert {one.code for one in found} >= {code.code for code in case.codes}


def test_a_linker_with_nothing_to_look_for_is_refused():
    with pytest.raises(MedcodeError, match="nothing to look for"):
        fit(dataclasses.replace(make_corpus(0), titles={}), LINKER)


@pytest.mark.slow
def test_with_no_way_to_the_hub_the_default_encoder_is_done_without_and_that_is_said(tmp_path):
    script = "from tests.support.clinic import *\nprint(*fit(make_corpus(5), load_recipe('linker')).notes)"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    assert "Trained without the encoder" in run(sys.executable, "-c", script, env=offline, cwd=REPOSITORY).stdout
    with pytest.raises(MedcodeError, match="cannot be loaded"):
        fit(make_corpus(5), LINKER.model_copy(update={"encoder": str(tmp_path / "absent")}))


def test_an_encoder_relates_the_notes_words_to_the_titles():
    result = fit(make_corpus(10), LINKER.model_copy(update={"encoder": tiny_encoder()}))
    words = json.loads(result.files["words.json"])
    assert "cough" in [words["stems"][number] for number, _ in words["meanings"]["cough"]]


@pytest.mark.slow
def test_the_real_encoder_bridges_words_that_are_not_cognates():
    vectors = embed_words(DEFAULT_ENCODER, ["rodilla", "hueso", "kidney", "liver", "knee", "bone"])
    assert (vectors[:2] @ vectors[2:].T).argmax(1).tolist() == [2, 3]


def test_out_of_fold_scores_do_not_know_their_own_labels():
    """Codes dealt at random to words that only one case has can be recalled, but not predicted."""
    corpus = make_corpus()
    cases = []
    for number, case in enumerate(corpus.cases):
        (note,), word = case.encounter.notes, "".join(np.random.default_rng(number).choice(list("bdfgjlmnrvx"), 9))
        code = case.mentions[0].code._replace(code=f"X{number}")
        place = case.mentions[0].place._replace(spans=((len(note.text) + 1, len(note.text) + 10),))
        encounter = Encounter(note.note_id, (Note(note.note_id, f"{note.text} {word}."),))
        mentions = (*case.mentions, case.mentions[0]._replace(code=code, place=place))
        cases.append(dataclasses.replace(case, encounter=encounter, codes=case.codes | {code}, mentions=mentions))
    result = fit(dataclasses.replace(corpus, cases=cases), LINKER)
    own = [result.manifest.labels.index(case.mentions[-1].code) for case in cases]
    assert not result.out_of_fold.toarray()[range(len(cases)), own].any()


def test_the_ensembles_scores_are_calibrated():
    cases, model = list(map(make_case, range(100, 160))), as_model(fitted("ensemble"))
    total = model.coder.score([case.encounter for case in cases]).scores.sum()
    assert total == pytest.approx(sum(len(case.codes) for case in cases), rel=0.05)


def test_the_crf_uses_parts_of_speech_and_lemmas_from_a_spacy_pipeline(tmp_path):
    import spacy

    pipeline = spacy.blank("en")
    pipeline.add_pipe("attribute_ruler").add([[{"LOWER": "fever"}]], {"POS": "NOUN", "LEMMA": "febris"})
    pipeline.to_disk(tmp_path)
    result = fit(make_corpus(20), CRF.model_copy(update={"pos_tagger": str(tmp_path), "l1": 0}))
    assert all(feature in result.files["marker-0.crfsuite"] for feature in (b"T=NOUN", b"L=febris"))
    assert suggested(result, "She has fever.")["F1"] == (True, ["fever"])
    with pytest.raises(MedcodeError, match="spaCy pipeline absent is not installed"):
        fit(make_corpus(3), CRF.model_copy(update={"pos_tagger": "absent"}))


def test_language_model_tuning_lowers_perplexity_from_epoch_zero():
    curve = fitted("bert").curves["perplexity"]
    assert len(curve) == 4
    assert curve[-1] < 0.75 * curve[0]


@pytest.mark.parametrize(
    ("architecture", "has_head"), [("BertForPreTraining", True), ("BertModel", False), ("RobertaForMaskedLM", False)]
)
def test_next_sentences_are_predicted_only_where_the_encoder_has_that_head(architecture, has_head):
    settings = bert_settings(encoder=tiny_encoder(architecture), lm_epochs=1, max_steps=2)
    model = load_pretrained(language_model_loader(settings.encoder), settings.encoder)
    assert LanguageTask(model, None).predicts_next_sentence == has_head
    assert suggested(fit(make_corpus(12), settings), "Fever, with unseen qqq.")


def test_a_sentence_pair_fits_its_window_and_says_whether_it_was_swapped():
    window, other = (Window(np.array([2, *range(at, at + 8), 3]), None, np.array([4])) for at in (10, 50))
    pairs = [_pair(window, other, np.random.default_rng(seed)) for seed in range(8)]
    assert {(tuple(ids), tuple(segments), swapped) for ids, segments, swapped in pairs} == {
        ((2, 10, 11, 12, 3, 13, 14, 15, 16, 3), (0,) * 5 + (1,) * 5, 0),
        ((2, 10, 11, 12, 3, 50, 51, 52, 53, 3), (0,) * 5 + (1,) * 5, 1),
    }


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"encoder": "/no/such/folder"}, "cannot be loaded"),
        ({"window_tokens": 600}, "at most 512 pieces"),
        ({"encoder_options": {"layers": 1}}, "has no layers"),
    ],
)
def test_an_encoder_that_cannot_be_used(changes, cause):
    with pytest.raises(MedcodeError, match=cause):
        fit(make_corpus(3), bert_settings(**changes))
