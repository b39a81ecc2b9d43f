"""A sentence as tokens, each with the roles that `patterns/cues.txt` gives it. A known phrase is one token."""

import re
import string
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from medcode_spark.text import patterns

# A hyphen within a word is no token, so "rule-out" reads as "rule out".
_TOKEN = re.compile(r"2/2(?![\d/])|[^\W_]+(?:'[^\W_]+)?|[\[(] ?[-+xX✓]? ?[\])]|(?<!\w)-|-(?!\w)|[^\s*_\"-]")
_WORD = re.compile(r"[^\W_]+")
_MARKS_TO_SPACES = str.maketrans(string.punctuation, " " * len(string.punctuation))
_YEARS = frozenset(map(str, range(1900, 2100)))
_AUXILIARIES = ("do", "does", "did", "is", "was", "are", "were", "has", "have", "had", "could", "would")
_SAME_AS = {f"{verb}{ending}": "not" for verb in _AUXILIARIES for ending in ("n't", "nt")} | {
    "can't": "cannot",
    "won't": "not",
    "\u2013": "-",
    "\u2014": "-",
}
_NO_ROLES = frozenset[str]()


class Token(NamedTuple):
    start: int
    end: int
    text: str  # In small letters. A phrase has one space between its words.
    roles: frozenset[str]  # The names of the blocks that list it.


@dataclass(slots=True)
class _Node:
    roles: frozenset[str] = _NO_ROLES
    children: dict[str, "_Node"] = field(default_factory=dict)


def tokenize(text: str, start: int, end: int) -> list[Token]:
    """The tokens between two offsets. Of the phrases that start at one place, the longest is taken."""
    matches = list(_TOKEN.finditer(text, start, end))
    words = [_normal(match[0]) for match in matches]
    first_words, tokens, position = _trie().children, [], 0
    while position < len(words):
        last, roles, ahead = position, _NO_ROLES, position
        node = first_words.get(words[position])
        while node:
            if node.roles:
                last, roles = ahead, node.roles
            ahead += 1
            node = node.children.get(words[ahead]) if ahead < len(words) else None
        phrase = words[position] if last == position else " ".join(words[position : last + 1])
        tokens.append(Token(matches[position].start(), matches[last].end(), phrase, roles))
        position = last + 1
    return tokens


def words_of(sentence: str) -> list[str]:
    """The runs of letters and digits, in small letters."""
    small = sentence.lower()
    return small.translate(_MARKS_TO_SPACES).split() if small.isascii() else _WORD.findall(small)


def watchwords(is_wanted: Callable[[str], bool]) -> frozenset[str]:
    """Words of which every phrase in the wanted blocks holds at least one."""
    wanted = [phrase for role, phrases in patterns.blocks("cues").items() if is_wanted(role) for phrase in phrases]
    found, common = set[str](), patterns.phrases("cues", "preposition")
    for words in sorted(map(words_of, wanted), key=len):
        if found.isdisjoint(words):
            found.add(max(words, key=lambda word: (word not in common, len(word))))
    return frozenset({*found, *_YEARS, *_SAME_AS, "t"})  # "t" ends "doesn't".


def _normal(word: str) -> str:
    if word.isdigit():
        return "2000" if word in _YEARS else "0"
    word = word.lower()
    return _SAME_AS.get(word, word)


@cache
def _trie() -> _Node:
    root = _Node()
    for role, phrases in patterns.blocks("cues").items():
        for phrase in phrases:
            node = root
            for word in _TOKEN.findall(phrase):
                node = node.children.get(word) or node.children.setdefault(word, _Node())
            node.roles |= {role}
    return root
