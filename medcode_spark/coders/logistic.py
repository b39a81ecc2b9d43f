"""From logits to scores."""

import numpy as np


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Several times as fast as `scipy.special.expit`, which is not vectorised."""
    return 1 / (1 + np.exp(np.minimum(-logits, 80)))
