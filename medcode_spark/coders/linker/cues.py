"""The distance from each word to the cues that deny a finding, doubt it or give it to a relative.

Training learns how much each kind of cue matters, and the tagger learns further cues in any language.
"""

import numpy as np

from medcode_spark.text import patterns
from medcode_spark.text.passages import Passage

FAR = 30


def cue_distances(passage: Passage) -> dict[str, np.ndarray]:
    """For each kind of cue and each word: how far the nearest one in its sentence is, or `FAR`."""
    distances, positions = {}, np.arange(len(passage))
    for name in patterns.blocks("linker_cues"):
        cues, step = patterns.phrases("linker_cues", name), -1 if name == "denied_after" else 1
        is_cue, sentence_of = np.array([word in cues for word in passage.words])[::step], passage.sentence_of[::step]
        latest = np.append(-1, np.maximum.accumulate(np.where(is_cue, positions, -1))[:-1])
        reaches = (latest >= 0) & (sentence_of[latest] == sentence_of)
        distances[name] = np.where(reaches, np.minimum(positions - latest, FAR), FAR)[::step]
    return distances
