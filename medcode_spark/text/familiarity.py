"""How much of a text is in words that a model's training notes had."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from medcode_spark.settings import Settings
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.text.vocabulary import UNKNOWN, Vocabulary

# Short words, such as "de", "no" and "mg", are shared between languages by chance.
_LEAST_LETTERS = 4
_MOST_WORDS = 20_000
_WORDS_TO_JUDGE, _UNREADABLE_SHARE = 20, 0.8


class Profile(Settings):
    """Of the training notes."""

    words: tuple[str, ...]
    unknown_share: float | None = None
    """What a new patient's notes of the same kind would have."""
    codes_an_encounter: float | None = None

    @classmethod
    def of(cls, texts: Iterable[tuple[str, str]], min_patients: int, codes_an_encounter: float) -> "Profile":
        """From (patient, text) pairs."""
        uses, holders = Counter[str](), defaultdict[str, set[str]](set)
        for patient, text in texts:
            for word, count in Tokenizer().word_counts(text).items():
                if len(word) >= _LEAST_LETTERS:
                    uses[word] += count
                    holders[word].add(patient)
        shared = sorted((word for word in uses if len(holders[word]) >= min_patients), key=lambda w: (-uses[w], w))
        # A word that only just has enough patients would be unknown without the one who is reading it.
        known = sum(uses[word] for word in shared[:_MOST_WORDS] if len(holders[word]) > min_patients)
        unknown = 1 - known / max(uses.total(), 1)
        return cls(words=tuple(shared[:_MOST_WORDS]), unknown_share=unknown, codes_an_encounter=codes_an_encounter)


class Familiarity:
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
