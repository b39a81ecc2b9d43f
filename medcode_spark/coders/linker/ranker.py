"""A gradient-boosted model that reads its features by name."""

import lightgbm
import numpy as np

from medcode_spark.coders.linker.features import FeatureTable


class Ranker:
    def __init__(self, text: str) -> None:
        """From LightGBM's text format, which runs no code."""
        self.text, self._booster = text, lightgbm.Booster(model_str=text)
        self._names = self._booster.feature_name()

    def probabilities(self, table: FeatureTable) -> np.ndarray:
        features = np.array([table[name] for name in self._names], np.float32).T
        if not len(features):
            return np.zeros(0, np.float32)
        return np.asarray(self._booster.predict(features, num_threads=1), np.float32)
