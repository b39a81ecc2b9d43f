"""Trains the linker's word tagger."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from medcode_spark.coders.linker.tagger import BEGINS, ENDS, HEADS, INSIDE, WordFeatures
from medcode_spark.coders.linker.training.incidence import incidence
from medcode_spark.text.passages import Passage
from medcode_spark.training.corpus import Corpus

LEAST_ANNOTATED_CASES = 20


class TaggedWords:
    """Every word of the annotated cases, with its features and its truth for each system and head."""

    def __init__(self, corpus: Corpus, passages: Sequence[Sequence[Passage]], word_features: WordFeatures) -> None:
        features, truths, owners = [], [], []
        for number, case in enumerate(corpus.cases):
            for passage in passages[number] if case.mentions else ():
                truth = np.zeros((len(passage), len(corpus.systems), len(HEADS)), bool)
                for mention, positions in passage.locate(case.mentions):
                    own = truth[:, corpus.systems.index(mention.code.system)]
                    own[positions, INSIDE] = own[positions[0], BEGINS] = own[positions[-1], ENDS] = True
                features.append(word_features.of(passage))
                truths.append(truth)
                owners.append(np.full(len(passage), number))
        self._features = incidence(np.vstack(features), word_features.size)
        self._truth, self._owners = np.vstack(truths), np.hstack(owners)

    def fit(self, chosen: np.ndarray) -> np.ndarray:
        """The tagger's weights, from the `chosen` cases."""
        features, truth = self._features[chosen[self._owners]], self._truth[chosen[self._owners]]
        weights = np.zeros((features.shape[1] + 1, *truth.shape[1:]), np.float32)
        for system, head in np.ndindex(truth.shape[1:]):
            if 0 < truth[:, system, head].sum() < len(truth):
                model = LogisticRegression(C=0.5, solver="liblinear", dual=True, tol=0.3, random_state=0)
                model.fit(features, truth[:, system, head])
                weights[:, system, head] = [*model.coef_[0], *model.intercept_]
        return weights
