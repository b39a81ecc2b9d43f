"""How much of a text is in words that a model's training notes had."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from medcode_spark.records import Case
from medcode_spark.text.profile import Profile
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.text.vocabulary import UNKNOWN, Vocabulary

# Short words, such as "de", "no" and "mg", are shared between languages by chance.
_LEAST_LETTERS = 4
_MOST_WORDS = 20_000
_WORDS_TO_JUDGE, _UNREADABLE_SHARE = 20, 0.8


def profile_of(cases: Sequence[Case], min_patients: int) -> Profile:
    uses, patients = Counter[str](), defaultdict[str, set[str]](set)
    for case in cases:
        for word, count in Tokenizer().word_counts("\n".join(note.text for note in case.encounter.notes)).items():
            if len(word) >= _LEAST_LETTERS:
                uses[word] += count
                patients[word].add(case.patient_id)
    shared = sorted((word for word in uses if len(patients[word]) >= min_patients), key=lambda w: (-uses[w], w))
    # A new patient does not count towards `min_patients`, so here a word needs one patient more to be known.
    known = sum(uses[word] for word in shared[:_MOST_WORDS] if len(patients[word]) > min_patients)
    return Profile(
        words=tuple(shared[:_MOST_WORDS]),
        unknown_share=1 - known / max(uses.total(), 1),
        codes_an_encounter=sum(len(case.codes) for case in cases) / len(cases),
    )


def profile_of_titles(titles: Iterable[str | None]) -> Profile:
    """For a model that was trained on no notes."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return Profile(
        words=tuple(sorted(Tokenizer().word_counts("\n".join([*filter(None, titles), *ENGLISH_STOP_WORDS]))))
    )


class OutOfVocabularyRate:
    def __init__(self, profile: Profile) -> None:
        self._vocabulary = Vocabulary(profile.words, Tokenizer())
        usual = profile.unknown_share or 0
        self._limit = max(_UNREADABLE_SHARE, (1 + usual) / 2)

    def count(self, texts: Sequence[str]) -> tuple[int, int]:
        """Words, and how many of them are unknown."""
        tokens = self._vocabulary.encode(texts)
        ids = tokens.ids[tokens.ends - tokens.starts >= _LEAST_LETTERS]
        return len(ids), int((ids == UNKNOWN).sum())

    def is_unreadable(self, words: int, unknown: int) -> bool:
        return words >= _WORDS_TO_JUDGE and unknown > self._limit * words
