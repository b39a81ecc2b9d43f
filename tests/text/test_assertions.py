from medcode_spark.text.assertions import _CUE, _cues


def test_the_first_words_miss_no_cue_of_real_notes_in_either_language(shared):
    texts = [file.read_text() for file in (shared / "data/codiesp/train").glob("text_files*/*.txt")]
    found = [[cue.span() for cue in _cues(text)] for text in texts]
    assert found == [[cue.span() for cue in _CUE.finditer(text)] for text in texts]
    assert sum(map(len, found)) > 4000
