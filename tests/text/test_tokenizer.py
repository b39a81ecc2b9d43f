import unicodedata
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.text.tokenizer import Tokenizer, hash_words
from medcode_spark.text.vocabulary import FIRST_WORD, UNKNOWN, Vocabulary


def test_short_numbers_tell_diabetes_types_apart_unless_the_papers_rule_is_chosen():
    text = "Type 2 diabetes, B12 250 mg since 2019"
    assert Tokenizer().words(text) == ["type", "2", "diabetes", "b12", "mg", "since"]
    assert Tokenizer(numbers="drop").words(text) == ["type", "diabetes", "b12", "mg", "since"]


def test_an_accented_word_is_one_token_however_it_is_composed():
    for form in ("NFC", "NFD"):
        text = unicodedata.normalize(form, "NEUMONÍA, sí")
        assert Tokenizer().words(text) == ["neumonia", "si"]
        assert Tokenizer().scan(text).ends[-1] == len(text)


def test_offsets_count_code_points():
    scan = Tokenizer().scan("😀 fever")
    assert (scan.starts.tolist(), scan.ends.tolist()) == ([2], [7])


@given(st.text())
def test_each_span_holds_its_word_and_a_words_hash_is_its_tokens(text):
    tokenizer = Tokenizer()
    scan, words = tokenizer.scan(text), tokenizer.words(text)
    assert [tokenizer.words(text[start:end]) for start, end in zip(*scan[:2], strict=True)] == [
        [word] for word in words
    ]
    assert np.array_equal(hash_words(words), scan.hashes)
    assert tokenizer.word_counts(text) == Counter(words)


def test_every_character_folds_to_one_that_stays_as_it_is():
    tokenizer = Tokenizer()
    words = tokenizer.words(" ".join(f"a{chr(point)}" for point in range(0x110000)))
    assert tokenizer.words(" ".join(words)) == words


@given(st.lists(st.text("abc é1.", max_size=30), min_size=1, max_size=4))
def test_ids_match_a_dictionary_and_windows_stay_inside_their_note(texts):
    tokenizer = Tokenizer()
    words = [word for text in texts for word in tokenizer.words(text)]
    known = sorted(set(words[::2]))
    tokens = Vocabulary(known, tokenizer).encode(texts)
    assert tokens.ids.tolist() == [known.index(word) + FIRST_WORD if word in known else UNKNOWN for word in words]
    for word, note, start, end in zip(words, *tokens.locate(np.arange(len(words)), 2, 1), strict=True):
        assert 0 <= start < end <= len(texts[note])
        assert word in tokenizer.words(texts[note][start:end])
