"""Parts of speech and lemmas from spaCy, which is optional."""

import importlib.util
from collections.abc import Sequence

from medcode_spark.errors import MedcodeError
from medcode_spark.text.passages import Passage

_LEAST_STOP_WORD_SHARE = 0.25


class PosTagger:
    def __init__(self, pipeline: str) -> None:
        try:
            import spacy

            self._pipeline = spacy.load(pipeline, exclude=["parser", "ner"])
        except (ImportError, OSError):
            raise MedcodeError(
                f"The spaCy pipeline {pipeline} is not installed here. Install it, or train with pos_tagger=null."
            ) from None

    def tag(self, passage: Passage) -> list[tuple[str, str]]:
        """Each word's part of speech and lemma."""
        from spacy.tokens import Doc

        tokens = self._pipeline(Doc(self._pipeline.vocab, words=passage.written))
        return [(token.pos_, token.lemma_.lower()) for token in tokens]


def installed_pipeline(words: Sequence[str]) -> str | None:
    """The one whose language these words are in, going by its stop words."""
    if importlib.util.find_spec("spacy") is None or not words:
        return None
    import spacy

    def share(pipeline: str) -> float:
        stop_words = spacy.util.get_lang_class(pipeline.partition("_")[0]).Defaults.stop_words
        return sum(word in stop_words for word in words) / len(words)

    best = max(sorted(spacy.util.get_installed_models()), key=share, default=None)
    return best if best and share(best) >= _LEAST_STOP_WORD_SHARE else None
