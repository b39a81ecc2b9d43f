"""Trains a ranker, and scores each row with a ranker that never saw its fold."""

from dataclasses import dataclass

import lightgbm
import numpy as np

from medcode_spark.coders.linker.candidates import KEYS, take
from medcode_spark.coders.linker.features import FeatureTable
from medcode_spark.coders.linker.ranker import Ranker

_NO_FEATURES = (*KEYS, "block")
_MOST_FOLDS = 5


@dataclass(frozen=True, kw_only=True)
class Boosting:
    trees: int
    leaves: int
    rate: float
    seed: int

    def fit(self, table: FeatureTable, truth: np.ndarray, weights: np.ndarray | None = None) -> Ranker:
        """A row of weight 0 is left out."""
        weights = np.ones(len(truth)) if weights is None else weights
        names, rows = [name for name in table if name not in _NO_FEATURES], np.flatnonzero(weights)
        features = np.array([table[name][rows] for name in names], np.float32).T
        parameters = {
            "objective": "binary",
            "num_leaves": self.leaves,
            "learning_rate": self.rate,
            "min_data_in_leaf": 30,
            "lambda_l2": 20,
            "feature_fraction": 0.35,
            "max_bin": 63,
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(features, truth[rows], weight=weights[rows], feature_name=names)
        return Ranker(lightgbm.train(parameters, data, self.trees).model_to_string())

    def out_of_fold(
        self, table: FeatureTable, truth: np.ndarray, folds: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        weights = np.ones(len(truth)) if weights is None else weights
        probabilities = np.zeros(len(truth), np.float32)
        for fold in np.unique(folds % _MOST_FOLDS):
            held_out = folds % _MOST_FOLDS == fold
            probabilities[held_out] = self.fit(table, truth, weights * ~held_out).probabilities(take(table, held_out))
        return probabilities
