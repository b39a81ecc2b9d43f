"""Word frequencies, spellings and clusters from the training notes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from gensim.models import Word2Vec
from sklearn.cluster import MiniBatchKMeans

from medcode_spark.text.passages import Passage, passages_of
from medcode_spark.text.spelling import stem
from medcode_spark.text.tokenizer import Tokenizer
from medcode_spark.text.word_forms import forms_of
from medcode_spark.training.corpus import Corpus, shared_by
from medcode_spark.training.recipe import InMemoryRecipe

_CLUSTERS = (50, 400)


@dataclass(frozen=True, repr=False)
class WordStatistics:
    """Holds only what enough patients have, or what an annotated mention has."""

    passages: list[list[Passage]]
    """Of each labelled case."""
    shares: dict[str, float]
    """Each stem's share of all the words in the notes."""
    spellings: dict[str, str]
    """Each stem's commonest word."""
    clusters: dict[str, list[int]]
    forms: set[str]

    @classmethod
    def of(cls, corpus: Corpus, recipe: InMemoryRecipe) -> "WordStatistics":
        passages = [list(passages_of(case.encounter)) for case in corpus.cases]
        labelled = [(case, passage) for case, own in zip(corpus.cases, passages, strict=True) for passage in own]
        texts = [(case.patient_id, passage.words) for case, passage in labelled] + [
            (case.patient_id, Tokenizer().words(note.text))
            for case in corpus.unlabelled
            for note in case.encounter.notes
        ]
        stems = [(patient, list(map(stem, words))) for patient, words in texts]
        annotated = [
            (passage, at) for case, passage in labelled for _, run in passage.locate(case.mentions) for at in run
        ]
        allowed = shared_by(stems, recipe.min_patients) | {stem(passage.words[at]) for passage, at in annotated}
        counts = Counter(word for _, words in texts for word in words)
        uses: Counter[str] = Counter()
        spellings: dict[str, str] = {}
        for word, count in counts.most_common():
            if stem(word) in allowed:
                uses[stem(word)] += count
                spellings.setdefault(stem(word), word)
        clusters = _cluster([[word for word in words if word in allowed] for _, words in stems], recipe.seed)
        distinct = ((case.patient_id, set(zip(one.words, one.written, strict=True))) for case, one in labelled)
        seen = (
            (patient, (form for pair in pairs for form in forms_of(*pair, clusters))) for patient, pairs in distinct
        )
        forms = shared_by(seen, recipe.min_patients)
        forms.update(form for one, at in annotated for form in forms_of(one.words[at], one.written[at], clusters))
        total = counts.total()
        return cls(passages, {word: count / total for word, count in uses.items()}, spellings, clusters, forms)


def _cluster(texts: list[list[str]], seed: int) -> dict[str, list[int]]:
    """Words that occur in similar contexts, by k-means on word2vec."""
    model = Word2Vec(vector_size=64, window=3, min_count=3, sg=1, negative=4, sample=1e-4, workers=1, seed=seed)
    model.build_vocab(texts)
    if len(model.wv) < max(_CLUSTERS):
        return {}
    model.train(texts, total_examples=len(texts), epochs=8)
    vectors = model.wv.get_normed_vectors()
    found = [MiniBatchKMeans(size, n_init=1, random_state=seed).fit_predict(vectors) for size in _CLUSTERS]
    return dict(zip(model.wv.index_to_key, np.transpose(found).tolist(), strict=True))
