"""A gradient-boosted model that reads its features by name."""

import lightgbm
import numpy as np

from medcode_spark.coders.linker.features import FeatureTable

# The names under which models saved by release 0.2.0 know some features.
_RENAMED = {"appeal": "term_prior", "chance": "score", "chance_sum": "score_sum", "second_chance": "second_score"} | {
    old + suffix: new + suffix
    for old, new in (("rival_sum", "overlap_sum"), ("ally", "same_code"))
    for suffix in ("", "_fit", "_sure", "_plain")
}


class Ranker:
    def __init__(self, text: str) -> None:
        """From LightGBM's text format, which runs no code."""
        self.text, self._booster = text, lightgbm.Booster(model_str=text)
        self._names = [_RENAMED.get(name, name) for name in self._booster.feature_name()]

    def probabilities(self, table: FeatureTable) -> np.ndarray:
        features = np.array([table[name] for name in self._names], np.float32).T
        if not len(features):
            return np.zeros(0, np.float32)
        return np.asarray(self._booster.predict(features, num_threads=1), np.float32)
