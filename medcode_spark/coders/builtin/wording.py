"""Reads a title as the code books write one: which words a note must have, and which it may have."""

import re
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from medcode_spark.coders.builtin.lexicon import content_words, normal_form, word_list

_NONESSENTIAL = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_UNSAID = re.compile(
    r"\bwith or without.*|\bwithout foreign body|"
    r"\bwithout [^,]*?(?= with )|"
    r"\b(?:without|except|other than|not (?:elsewhere|otherwise|specified|intractable|having|stated|due|involving|"
    r"resulting|associated|complicat\w+|in ))[^,]*|\bunspecified (?:whether|as to)[^,]*| - code .*|"
    r"\buncomplicated\b|\bany (?:part|site|type)\b|\bby (?:site|type)\b"
)
_OPEN_DETAIL = re.compile(
    r"\b(?:(?:of|in|at|with|due to|affecting) )?(?:an? )?unspecified (?:(?:site|part|type|side|level|stage|region|"
    r"organism|cause|severity|trimester|degree|laterality|portion|origin|agent)s?\b)|"
    r"\b(?:site|part|type|stage|level|cause|organism|side|severity|region) unspecified\b|, unspecified \w+$"
)
_RESIDUAL = re.compile(r"\b(?:other|specified)\b(?! as)")
_PIECE = re.compile(r"[^\s,]+|,")
_MOST_READINGS = 24


class Wording(NamedTuple):
    readings: tuple[frozenset[str], ...]
    """A note must have all the words of one of these."""
    optional: frozenset[str]
    residual: bool
    """It is for `other` or `specified` forms, which a plain mention is not."""


@lru_cache(maxsize=1 << 16)
def read_wording(title: str, *, and_means_or: bool = False) -> Wording:
    """In the tabular list `and` means `and/or`."""
    text = title.lower().replace("and/or", "or")
    optional = content_words(" ".join(_NONESSENTIAL.findall(text)))
    for _ in range(2):  # parentheses can be nested
        text = _NONESSENTIAL.sub("", text)
    text = _OPEN_DETAIL.sub(" ", _UNSAID.sub(" ", text))
    residual = bool(_RESIDUAL.search(text))
    text = re.sub(r"\bspecified (?:site|type|part|organism|form|cause|condition|complication)s?\b", " ", text)
    if and_means_or:
        text = re.sub(r"\band\b", "or", text)
    choices = islice(product(*_alternatives(_PIECE.findall(text), has_lists=not and_means_or)), _MOST_READINGS)
    readings = (content_words(" ".join(choice)) - word_list("book words") for choice in choices)
    return Wording(tuple(dict.fromkeys(readings)), optional, residual)


def _alternatives(pieces: list[str], *, has_lists: bool) -> list[list[str]]:
    """A slot for each word, with the words that may stand in its place.

    A comma parts alternatives in `Retroflection, retroflexion` and `gases, fumes or vapors`, but not in `Spur, bone`.
    """
    slots: list[list[str]] = []
    for at, piece in enumerate(pieces):
        if piece in (",", "or"):
            continue
        before = pieces[at - 1] if slots else ""
        if before == "or" or (
            before == "," and (_is_variant(slots[-1][0], piece) or (has_lists and _in_list(pieces, at)))
        ):
            slots[-1].append(piece)
        else:
            slots.append([piece])
    # Where one alternative is a word of no meaning, the title would match without any of them.
    return [[word for word in slot if content_words(word) - word_list("book words")] or slot[:1] for slot in slots]


def _is_variant(first: str, second: str) -> bool:
    shared = min(4, len(first) - 1, len(second) - 1)
    return (shared > 1 and first[:shared] == second[:shared]) or normal_form(first) == normal_form(second)


def _in_list(pieces: list[str], at: int) -> bool:
    """Whether single words and commas lead from here to an `or`. In `Monoarthritis, ankle or foot` none do."""
    before, own = normal_form(pieces[at - 2]), normal_form(pieces[at])
    if any((before in word_list(kind)) != (own in word_list(kind)) for kind in ("anatomy", "qualifiers")):
        return False
    for follower in range(at + 1, len(pieces), 2):
        if "or" in pieces[follower : follower + 1] or pieces[follower : follower + 2] == [",", "or"]:
            return True
        if pieces[follower] != ",":
            break
    return False
