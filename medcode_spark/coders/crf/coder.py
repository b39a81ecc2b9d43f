"""The CRF as a coder, and its files. A CRF tags mentions, and the nearest training mentions give their codes."""

import json
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pycrfsuite
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from medcode_spark.coders.crf.parts_of_speech import PosTagger
from medcode_spark.coders.crf.settings import SavedCrf
from medcode_spark.coders.findings import SparseScored, best_mentions
from medcode_spark.manifest import Manifest, ModelParts
from medcode_spark.records import Code, Encounter, Evidence
from medcode_spark.text.passages import Passage, passages_of
from medcode_spark.text.word_forms import forms_of

OUTSIDE, BEGINS, CONTINUES = "O", "B", "I"
_WORDS = "words.json"
_CONTEXT = {-2: "wsTc", -1: "wsLXhTcC", 1: "wsLXhTcC", 2: "wsTc"}  # the kinds of form read at each offset
_MIN_PROBABILITIES = (0.5, 0.1)
_NEIGHBOURS, _SHARPNESS = 10, 12


@dataclass(frozen=True, repr=False)
class CrfFeatures:
    clusters: Mapping[str, list[int]]
    pos_tagger: PosTagger | None

    def forms(self, passage: Passage) -> list[list[str]]:
        forms = [list(forms_of(*pair, self.clusters)) for pair in zip(passage.words, passage.written, strict=True)]
        for own, (part, lemma) in zip(forms, self.pos_tagger.tag(passage) if self.pos_tagger else (), strict=False):
            own += [f"T={part}", f"L={lemma}"]
        return forms

    @staticmethod
    def sentences(
        passage: Passage, forms: Sequence[Sequence[str]], known: Container[str] | None = None
    ) -> Iterator[list[list[str]]]:
        """Each word's own forms, the punctuation around it, and some forms of its neighbours."""
        kept = forms if known is None else [[form for form in own if form in known] for own in forms]
        gaps = [*passage.gaps.tolist(), "end"]
        for sentence in passage.sentences:
            yield [
                [*kept[at], f"before={gaps[at]}", f"after={gaps[at + 1]}"]
                + [
                    f"{offset}:{form}"
                    for offset, kinds in _CONTEXT.items()
                    if at + offset in sentence
                    for form in kept[at + offset]
                    if form[0] in kinds
                ]
                for at in sentence
            ]


class Normaliser:
    """Gives a mention the codes of the nearest training mentions, by tf-idf over runs of three letters."""

    def __init__(self, mentions: Sequence[tuple[str, int, int]]) -> None:
        """Each is a text, its label, and how often it had that label."""
        texts, self._labels, self._uses = (np.array(column) for column in zip(*mentions, strict=True))
        self._trigrams = CountVectorizer(analyzer="char_wb", ngram_range=(3, 3), lowercase=False, binary=True)
        present = csr_array(self._trigrams.fit_transform(texts))
        self._idf = np.log1p(len(texts) / present.sum(0))
        self._known = normalize(present * self._idf).T.tocsr()

    def normalise(self, texts: Sequence[str]) -> Iterator[dict[int, float]]:
        """For each text, labels with their probabilities, which fall with the similarity of the nearest mentions."""
        vectors, trigrams_of = csr_array(self._trigrams.transform(texts)), self._trigrams.build_analyzer()
        # A trigram that training never had makes a text less like every known one, as the rarest known trigram would.
        unknown = [len(set(trigrams_of(text))) for text in texts] - vectors.sum(1)
        lengths = np.sqrt(vectors @ self._idf**2 + unknown * np.log1p(len(self._labels)) ** 2)
        for similarity in (vectors * self._idf @ self._known).toarray() / lengths[:, None]:
            nearest = np.argsort(-similarity, kind="stable")[:_NEIGHBOURS]
            votes = self._uses[nearest] * similarity[nearest] ** _SHARPNESS
            probabilities: dict[int, float] = defaultdict(float)
            for row, vote in zip(nearest[votes > 0], votes[votes > 0], strict=True):
                probabilities[int(self._labels[row])] += vote / votes.sum() * min(similarity[row], 1) ** 3
            yield probabilities


class MentionTagger:
    def __init__(self, model: bytes) -> None:
        self._model, self._tagger = model, pycrfsuite.Tagger()  # CRFsuite reads the bytes in place
        self._tagger.open_inmemory(model)
        self._tags = set(self._tagger.labels())

    def tag(self, sentence: list[list[str]]) -> dict[range, float]:
        """Runs of words that are likely, or else just possibly, in a mention, with their mean probability."""
        self._tagger.set(sentence)
        begins, continues = (
            np.array([self._tagger.marginal(tag, at) if tag in self._tags else 0 for at in range(len(sentence))])
            for tag in (BEGINS, CONTINUES)
        )
        inside, runs = np.minimum(begins + continues, 1), {}
        for least in _MIN_PROBABILITIES:
            start = None
            for at, probability in enumerate([*inside, 0]):
                if start is not None and (probability < least or begins[at] > continues[at]):
                    runs[range(start, at)], start = float(inside[start:at].mean()), None
                if start is None and probability >= least:
                    start = at
        return runs


@dataclass(frozen=True, repr=False)
class CrfCoder:
    labels: Sequence[Code]
    features: CrfFeatures
    models: Sequence[tuple[MentionTagger, Normaliser]]

    def score(self, encounters: Sequence[Encounter]) -> SparseScored:
        return SparseScored.of([best_mentions(self._mentions(one)) for one in encounters], len(self.labels))

    def _mentions(self, encounter: Encounter) -> Iterator[tuple[int, float, Evidence]]:
        for passage in passages_of(encounter):
            described = list(self.features.sentences(passage, self.features.forms(passage)))
            for tagger, normaliser in self.models:
                mentions = [
                    (sentence[run.start : run.stop], probability)
                    for sentence, features in zip(passage.sentences, described, strict=True)
                    for run, probability in tagger.tag(features).items()
                ]
                texts = [" ".join(passage.words[words.start : words.stop]) for words, _ in mentions]
                for (words, probability), labels in zip(mentions, normaliser.normalise(texts), strict=False):
                    place = passage.evidence(words)
                    yield from ((label, probability * share, place) for label, share in labels.items())


def pack(
    clusters: Mapping[str, list[int]],
    pos_tagger: str | None,
    models: Sequence[tuple[bytes, list[tuple[str, int, int]]]],
) -> ModelParts:
    """`models` has each system's CRF and mentions."""
    words = {"clusters": clusters, "mentions": [mentions for _, mentions in models]}
    files = {f"marker-{number}.crfsuite": model for number, (model, _) in enumerate(models)}
    return SavedCrf(pos_tagger=pos_tagger), files | {_WORDS: json.dumps(words, sort_keys=True).encode()}


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> CrfCoder:
    words, pipeline = json.loads(files[_WORDS]), manifest.settings.read_as(SavedCrf).pos_tagger
    models = [
        (MentionTagger(files[f"marker-{number}.crfsuite"]), Normaliser(own))
        for number, own in enumerate(words["mentions"])
    ]
    return CrfCoder(manifest.labels, CrfFeatures(words["clusters"], PosTagger(pipeline) if pipeline else None), models)
