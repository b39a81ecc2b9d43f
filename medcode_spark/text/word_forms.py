"""What a tagger sees of one word."""

from collections.abc import Mapping
from typing import NamedTuple

from medcode_spark.text.spelling import shape, stem


class Forms(NamedTuple):
    word: str
    stem: str
    prefix3: str
    prefix5: str
    suffix2: str
    suffix4: str
    suffix6: str
    shape: str
    coarse_cluster: str
    fine_cluster: str


def forms_of(word: str, written: str, clusters: Mapping[str, list[int]]) -> Forms:
    """Each form starts with a letter that names its kind."""
    base = stem(word)
    coarse, fine = clusters.get(base, ("", ""))
    values = (word, base, word[:3], word[:5], base[-2:], base[-4:], base[-6:], shape(written), coarse, fine)
    return Forms(*(f"{kind}={value}" for kind, value in zip("wspPxXYhcC", values, strict=True)))
