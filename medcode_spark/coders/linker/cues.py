"""Words that deny a finding, doubt it or give it to a relative, in English and five other European languages.

They are a head start only: how much each kind matters is learnt, and the tagger learns further cues in any language.
"""

import numpy as np

from medcode_spark.text.passages import Passage

FAR = 30
_BEFORE = {
    "denied": "no not without denies denied nor neither absence negative sin ni niega ausencia descarta descarto "
    "descartando descartaron descartandose tampoco nao sem sans pas aucun aucune kein keine ohne senza",
    "doubted": "suspected suspicion possible probable rule differential sospecha posible descartar diferencial "
    "suspeita verdacht sospetto",
    "of_a_relative": "family mother father sister brother familiares madre padre hermana hermano abuela abuelo "
    "mae pai mere pere mutter vater",
    "history": "history previous ago antecedente antecedentes historia previa hace anamnese",
}
_AFTER = {"denied_after": "negative ruled negativo negativa negativos negativas descartado descartada negatif negativ"}
_CUES = {name: frozenset(words.split()) for name, words in (_BEFORE | _AFTER).items()}


def cue_distances(passage: Passage) -> dict[str, np.ndarray]:
    """For each kind of cue and each word: how far the nearest one in its sentence is, or `FAR`."""
    distances, positions = {}, np.arange(len(passage))
    for name, cues in _CUES.items():
        step = -1 if name in _AFTER else 1
        is_cue, sentence_of = np.array([word in cues for word in passage.words])[::step], passage.sentence_of[::step]
        latest = np.append(-1, np.maximum.accumulate(np.where(is_cue, positions, -1))[:-1])
        reaches = (latest >= 0) & (sentence_of[latest] == sentence_of)
        distances[name] = np.where(reaches, np.minimum(positions - latest, FAR), FAR)[::step]
    return distances
