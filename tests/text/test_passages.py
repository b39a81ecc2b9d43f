import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer as Pieces

from medcode_spark.coders.bert.pieces import NO_WORD, Packer
from medcode_spark.records import Encounter, Note
from medcode_spark.text.passages import passages_of
from medcode_spark.text.spelling import sound, stem
from medcode_spark.text.tokenizer import Tokenizer
from tests.support.clinic import tiny_encoder

TEXTS = st.lists(st.sampled_from(["fever", "Né", " ", ". ", "\r\n", "😀", "gastritis", ",", "1234"]), max_size=80)


def passages(text):
    return list(passages_of(Encounter("e", (Note("n", text),))))


def sentences(text):
    return [" ".join(one.words[at] for at in sentence) for one in passages(text) for sentence in one.sentences]


@pytest.mark.parametrize(
    "change", [str, lambda text: text.replace("\n", "\r\n"), lambda text: unicodedata.normalize("NFD", text)]
)
def test_sentences_survive_wrapped_lines_and_abbreviations(change):
    text = "Grew E. coli in the\nurine. Fever: 38.5\n\nno cough\n- pain\nNeumonía"
    assert sentences(change(text)) == ["grew e coli in the urine", "fever 38 5", "no cough", "pain", "neumonia"]


def test_a_long_note_is_split_between_sentences_and_loses_no_word():
    text = "one two three. " * 900 + "word " * 4000
    parts = passages(text)
    assert [word for part in parts for word in part.words] == Tokenizer().words(text)
    assert max(map(len, parts)) <= 1500
    assert max(len(sentence) for part in parts for sentence in part.sentences) == 100


@given(TEXTS)
def test_windows_cover_every_word_once_and_fit(parts):
    packer = Packer(Pieces.from_file(f"{tiny_encoder()}/tokenizer.json"), 16)
    for passage in passages("".join(parts)):
        windows = packer.windows(passage)
        words = np.concatenate([window.words for window in windows])
        assert max(len(window.ids) for window in windows) <= 16
        assert np.all(np.diff(words[words != NO_WORD]) >= 0)
        assert all(window.ids[0] == 2 and window.ids[-1] == 3 for window in windows)
        if "😀" not in parts:  # the encoder reads a run with an unknown character as one piece
            assert set(words) - {NO_WORD} == set(range(len(passage)))


@pytest.mark.parametrize(
    "words",
    [("esofagitis", "oesophagitis"), ("neumonia", "pneumonia"), ("estenosis", "stenosis"), ("cronicas", "chronic")],
)
def test_cognates_sound_alike(words):
    assert len({sound(stem(word)) for word in words}) == 1
