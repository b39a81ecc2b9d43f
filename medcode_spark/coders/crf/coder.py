"""The CRF as a coder, and its files. A CRF marks mentions, and the nearest training mentions name them."""

import json
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pycrfsuite
from scipy.sparse import csr_array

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
    """Nearest neighbours by tf-idf over runs of three letters."""

    def __init__(self, mentions: Sequence[tuple[str, int, int]]) -> None:
        """Each is a text, its label, and how often it had that label."""
        texts, self._labels, self._uses = (np.array(column) for column in zip(*mentions, strict=True))
        spread = Counter(gram for text in texts for gram in _grams(text))
        self._numbers = {gram: number for number, gram in enumerate(spread)}
        self._weights = np.log(1 + len(texts) / np.array([*spread.values(), 1]))  # the last is for an unknown one
        self._known = self._vectors(texts.tolist()).T.tocsr()

    def name(self, text: str) -> dict[int, float]:
        """Labels with their chances, which shrink as the nearest mention gets less alike."""
        likeness = (self._vectors([text])[:, :-1] @ self._known[:-1]).toarray()[0]
        nearest = np.argsort(-likeness, kind="stable")[:_NEIGHBOURS]
        votes = self._uses[nearest] * likeness[nearest] ** _SHARPNESS
        probabilities: dict[int, float] = defaultdict(float)
        for row, vote in zip(nearest[votes > 0], votes[votes > 0], strict=True):
            probabilities[int(self._labels[row])] += vote / votes.sum() * min(likeness[row], 1) ** 3
        return probabilities

    def _vectors(self, texts: Sequence[str]) -> csr_array:
        rows = [[self._numbers.get(gram, len(self._numbers)) for gram in _grams(text)] for text in texts]
        values = [self._weights[row] / np.linalg.norm(self._weights[row]) for row in rows]
        parts = np.concatenate(values), np.concatenate(rows), np.cumsum([0, *map(len, rows)])
        return csr_array(parts, (len(rows), len(self._weights)))


def _grams(text: str) -> list[str]:
    return sorted({f" {word} "[at : at + 3] for word in text.split() for at in range(len(word))})


class MentionTagger:
    def __init__(self, model: bytes) -> None:
        self._model, self._tagger = model, pycrfsuite.Tagger()  # CRFsuite reads the bytes in place
        self._tagger.open_inmemory(model)
        self._tags = set(self._tagger.labels())

    def mark(self, sentence: list[list[str]]) -> dict[range, float]:
        """Runs of words that are likely, or else just possibly, in a mention, with their mean chance."""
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
        named: dict[tuple[Normaliser, str], dict[int, float]] = {}
        for passage in passages_of(encounter):
            described = self.features.sentences(passage, self.features.forms(passage))
            for sentence, features in zip(passage.sentences, described, strict=True):
                for tagger, normaliser in self.models:
                    for run, probability in tagger.mark(features).items():
                        positions = sentence[run.start : run.stop]
                        key = normaliser, " ".join(passage.words[positions.start : positions.stop])
                        if key not in named:
                            named[key] = normaliser.name(key[1])
                        place = passage.evidence(positions)
                        yield from ((label, probability * share, place) for label, share in named[key].items())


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
