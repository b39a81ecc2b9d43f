"""Brings the words of notes and of the code books to one form, so that `renal calculi` meets `Calculus, kidney`."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib import resources
from typing import NamedTuple

WORD = re.compile(r"[^\W_]+")
_ENDING = re.compile(r"(?:ical|ion|ive|ing|eal|ous|ed|ic|al|ar|ia|ae|um|us|is|[aeiy])$")
_SPINAL_LEVEL = re.compile(r"(?!t[12]$)([ctl]|s(?=1))([1-9]|1[012])")  # T1 and T2 are mostly MRI sequences
_SPINAL_REGIONS = {"c": "cervical", "t": "thoracic", "l": "lumbar", "s": "lumbosacral"}
_ORDINALS = dict(zip("1234567", ["first", "second", "third", "fourth", "fifth", "sixth", "seventh"], strict=True))
_SHORTEST_STEM = 4
_BRITISH = re.compile(r"(?<=h)ae(?=m)|ae(?=mi[ac])|^oe(?=[ds])|(?<=rrh)oe|(?<=pn)oe|(?<=p)ae(?=di)|(?<=c)ae(?=c)")


class Lexicon(NamedTuple):
    same: dict[str, str]
    """Words that mean the same as another."""
    phrases: dict[str, list[tuple[tuple[str, ...], tuple[str, ...]]]]
    """By first word: a phrase and the words that replace it, longest first."""
    implied: dict[str, frozenset[str]]
    """What a word also says: a sigmoid polyp is a polyp of the colon."""


def data_lines(name: str) -> list[str]:
    text = resources.files(__package__).joinpath("data", name).read_text("utf-8")
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]


@cache
def word_list(name: str) -> frozenset[str]:
    """The normal forms of one list in `word_lists.txt`."""
    return frozenset(map(normal_form, written_list(name)))


@cache
def written_list(name: str) -> frozenset[str]:
    rows = (line.partition(":") for line in data_lines("word_lists.txt"))
    return frozenset(word for label, _, words in rows if label == name for word in words.split())


@lru_cache(maxsize=1 << 17)
def normal_form(word: str) -> str:
    base = _stem(word)
    return _lexicon().same.get(base, base)


@lru_cache(maxsize=1 << 16)
def implied_by(word: str) -> frozenset[str]:
    if level := _SPINAL_LEVEL.fullmatch(word):
        return content_words(f"{_SPINAL_REGIONS[level[1]]} spine vertebra {_ORDINALS.get(level[2], '')}")
    if word.endswith(("carcinom", "sarcom", "blastom")):
        word = normal_form("cancer") if word not in _lexicon().implied else word
    return _lexicon().implied.get(word, frozenset())


def rewrite(words: Sequence[str]) -> list[tuple[str, int, int]]:
    """Puts the books' wording for everyday phrases. Each word comes with its first and last position of origin."""
    phrases, found, at = _lexicon().phrases, list[tuple[str, int, int]](), 0
    while at < len(words):
        for phrase, replacement in phrases.get(words[at], ()):
            if tuple(words[at : at + len(phrase)]) == phrase:
                found += [(word, at, at + len(phrase) - 1) for word in replacement]
                at += len(phrase)
                break
        else:
            found.append((words[at], at, at))
            at += 1
    return found


@lru_cache(maxsize=1 << 16)
def content_words(text: str) -> frozenset[str]:
    """The words of a term that carry its meaning."""
    words = rewrite([normal_form(word) for word in WORD.findall(text.lower())])
    return frozenset(word for word, _, _ in words) - word_list("function words")


def singular(word: str) -> str:
    if len(word) < 4 or word.endswith(("ss", "us", "is")) or not word.endswith("s"):
        return word
    if word.endswith("ies") and len(word) > 5:
        return f"{word[:-3]}y"
    return word[:-2] if word.endswith(("sses", "shes", "xes")) else word[:-1]


def _stem(word: str) -> str:
    if not word.isascii():
        word = unicodedata.normalize("NFKD", word).encode("ascii", "ignore").decode()
    if word in written_list("unstemmed") or (word := singular(_BRITISH.sub("e", word))) in written_list("unstemmed"):
        return word
    word = re.sub(r"(?<=...)(?:otic|oses|osed)$", "osis", word)
    ending = _ENDING.search(word, _SHORTEST_STEM)
    return word[: ending.start()] if ending else word


@cache
def _lexicon() -> Lexicon:
    def rows(sign: str) -> list[tuple[list[str], list[str]]]:
        pairs = (line.split(sign) for line in data_lines("synonyms.txt") if sign in line)
        return [(left.split(","), right.split()) for left, right in pairs]

    same = {_stem(word.strip()): _stem(right[0]) for left, right in rows(" = ") for word in left}

    def forms(words: Sequence[str]) -> tuple[str, ...]:
        return tuple(same.get(stem, stem) for stem in map(_stem, words))

    lexicon = Lexicon(same, {}, {})
    for left, right in rows(" -> "):
        for phrase in (forms(WORD.findall(text)) for text in left):
            lexicon.phrases.setdefault(phrase[0], []).append((phrase, forms(right)))
    for phrases in lexicon.phrases.values():
        phrases.sort(key=lambda pair: -len(pair[0]))
    for left, right in rows(" < "):
        for word in forms([text.strip() for text in left]):
            lexicon.implied[word] = lexicon.implied.get(word, frozenset()) | set(forms(right))
    return lexicon
