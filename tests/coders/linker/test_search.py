import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.coders.linker.lexicon import Lexicon
from medcode_spark.coders.linker.overlaps import overlap_features
from medcode_spark.coders.linker.search import find_terms
from medcode_spark.coders.linker.terms import ABSENT, Origin, Term, Terms
from medcode_spark.coders.linker.training.translations import learn_translations
from medcode_spark.records import Encounter, Note
from medcode_spark.text.passages import passages_of

PHRASES = ["pain", "chest pain", "hypertension", "hypotension", "kidney resection"]
TERMS, STEMS = Terms.of(
    [Term(label, Origin.TITLE, dict.fromkeys(phrase.split(), 1.0)) for label, phrase in enumerate(PHRASES)],
    np.zeros(len(PHRASES)),
    np.arange(len(PHRASES)),
)
LEXICON = Lexicon(STEMS, np.ones(len(STEMS), bool), {})


def search(text, translations=None):
    (passage,) = passages_of(Encounter("e", (Note("n", text),)))
    variants = LEXICON.read(passage.words, translations or {})
    everywhere = np.ones((len(passage), 1), bool)
    return passage, find_terms(TERMS, np.ones(len(PHRASES), np.float32), variants, passage.sentence_of, everywhere)


def covers(text, translations=None):
    found = search(text, translations)[1]
    return {PHRASES[term]: found.cover[found.term == term].max() for term in found.term}


def test_cover_falls_with_distance_and_with_missing_words():
    texts = ["pain, chest", "chest was clear but for some pain", "Chest clear. Some pain.", "pain"]
    values = [covers(text)["chest pain"] for text in texts]
    assert values == sorted(set(values), reverse=True)
    assert (values[0], values[-1]) == pytest.approx((1, 0.5), abs=0.001)


def test_a_near_miss_is_far_behind_a_cognate():
    found = covers("hipertensión")
    assert found["hypertension"] > 0.9 > 0.55 > found.get("hypotension", 0)


def test_a_match_inside_a_longer_one_has_it_as_a_wider_rival():
    found = search("chest pain")[1]
    competing = overlap_features(TERMS, found, np.where(found.term == 1, 0.9, 0.5))
    assert competing["wider"].tolist() == pytest.approx([0.9, 0])
    assert competing["narrower"].tolist() == pytest.approx([0, 0.5])


def test_affixes_that_mentions_taught_read_a_new_compound():
    kidney, resection, pain, chest = (LEXICON.numbers[word] for word in ("kidney", "resection", "pain", "chest"))
    pairs = [([word], [kidney, pain]) for word in ("nefralgi", "nefrodini", "nefrocolic")]
    pairs += [([word], [chest, resection]) for word in ("toracectomi", "lobectomi", "pleurectomi")]
    assert covers("nefrectomía", learn_translations(pairs, LEXICON))["kidney resection"] > 0.5


@given(st.lists(st.sampled_from([*STEMS, "and", "x.", "Y"]), min_size=1, max_size=300))
def test_each_position_holds_a_reading_of_its_terms_word(words):
    passage, found = search(" ".join(words))
    for term, positions in zip(found.term, found.positions, strict=True):
        for word, position in zip(TERMS.words[term], positions, strict=True):
            assert position == ABSENT or word in LEXICON.read([passage.words[position]], {}).words
    assert (found.term == 0).sum() == words.count("pain")
