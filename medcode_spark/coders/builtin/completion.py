"""Completes a code from the words around its mention: side, site, acuity, stage and seventh character."""

import re
from collections.abc import Iterator, Set
from functools import lru_cache
from typing import NamedTuple

from medcode_spark.coders.builtin.lexicon import content_words, normal_form, word_list
from medcode_spark.coders.builtin.wording import read_wording
from medcode_spark.codes.code_tree import CodeNode

RIGHT, LEFT, BILATERAL = map(normal_form, ("right", "left", "bilateral"))
SIDES = frozenset({RIGHT, LEFT, BILATERAL})
_GASES = tuple(map(normal_form, ("hypoxia", "hypercapnia")))
# What a text says of two things at once, for which the book may have only a code each.
_BOTH = {frozenset({BILATERAL}): (RIGHT, LEFT), frozenset(_GASES): _GASES}
_LACKING = re.compile(r"\bwithout (foreign body|[^,]*?(?= with |,|$))")
# The seventh character by what the text says, in order of precedence, as words of the book's own meanings.
_ENCOUNTERS = (
    ("sequela", "sequela; late effect"),
    ("nonunion", "nonunion"),
    ("malunion", "malunion"),
    ("delayed healing", "delayed healing; delayed union"),
    ("subsequent", "subsequent; healing; aftercare; suture removal; staple removal; cast removal; wound check"),
)
# What the book presumes where the text is silent (guidelines I.C.19.c, I.C.6.a and the Index's defaults).
_PRESUMED = "displaced closed initial primary female idiopathic native routine single"


class Context(NamedTuple):
    said: frozenset[str]
    denied: frozenset[str] = frozenset()


def complete(node: CodeNode, context: Context) -> list[str]:
    """One billable code, or two where the text says `bilateral` and the book has no code for that (I.B.13)."""
    leaf = _leaf(node, context)
    leaves = [leaf]
    for both, each in _BOTH.items():
        if both <= context.said and not both <= _stated(leaf):
            start = node.parent if node.parent and not _stated(node).isdisjoint(each) else node
            apart = [_leaf(start, context._replace(said=context.said - both - set(each) | {one})) for one in each]
            leaves = apart if apart[0] is not apart[1] else leaves
    return [one.with_seventh(_seventh(one, context)) if one.seventh_characters else one.code for one in leaves]


@lru_cache(maxsize=1 << 14)
def needs_side(node: CodeNode) -> bool:
    below = {word for one in node.general_form.walk() for word in _stated(one)}
    return {RIGHT, LEFT} <= below


def _leaf(node: CodeNode, context: Context) -> CodeNode:
    """The book's code stands unless the text states a detail that it leaves open."""
    current, path = node.general_form, set(_ancestors(node))
    while current.children:
        default = next((child for child in current.children if child in path), None)
        current = _stated_child(current, context, default) or default or _default_child(current, context)
    return current


def _ancestors(node: CodeNode | None) -> Iterator[CodeNode]:
    while node:
        yield node
        node = node.parent


def _stated_child(node: CodeNode, context: Context, default: CodeNode | None) -> CodeNode | None:
    support = {child: _support(child, context, strict=default is not None) for child in node.children}
    best = max(
        node.children,
        key=lambda child: (support[child], _echo(child, context), child is default, child.defaults, -child.is_residual),
    )
    return best if support[best] > 0 else None


def _echo(child: CodeNode, context: Context) -> int:
    """Parts `dislocation of the left shoulder` from `subluxation` of it, where the parent's title has both."""
    return len(_stated(child) & context.said) - len(_stated(child) - context.said - word_list("idle in titles"))


def _support(child: CodeNode, context: Context, *, strict: bool) -> float:
    """How many of the words that set this code apart from its siblings the text has. 0 if it lacks one."""
    best = 0.0
    for needed in _distinctions(child):
        presumed = needed & content_words(_PRESUMED)
        missing = needed - context.said - presumed
        if not missing or (
            not strict and not missing & (SIDES | word_list("anatomy")) and len(missing) * 2 < len(needed)
        ):
            best = max(best, len(needed & context.said) - 0.6 * len(missing))
    if best or not min(_distinctions(child), key=len):
        lacking = content_words(" ".join(_LACKING.findall(child.title.lower())))
        best += 0.5 * bool(lacking & context.denied)
    return best


@lru_cache(maxsize=1 << 14)
def _distinctions(child: CodeNode) -> tuple[frozenset[str], ...]:
    """The ways to state this code, beyond what its parents and all its siblings state."""
    assert child.parent is not None
    siblings = [content_words(_LACKING.sub("", sibling.title)) for sibling in child.parent.children]
    common = frozenset.intersection(*siblings) if len(siblings) > 1 else frozenset()
    inherited = frozenset().union(*map(_stated, _ancestors(child.parent))) - SIDES
    known = common | inherited | word_list("often unsaid") | word_list("idle in titles")
    names = (child.title, *child.inclusion_terms)
    readings = {
        reading - known
        for name in names
        for either in (False, True)
        for reading in read_wording(name, and_means_or=either).readings
    }
    own = {reading - known for reading in read_wording(child.title).readings}
    sides = (_stated(child) - known) & SIDES
    return tuple({reading | sides for reading in readings if reading or reading in own} or {frozenset()})


@lru_cache(maxsize=1 << 14)
def _stated(node: CodeNode) -> frozenset[str]:
    return frozenset().union(*read_wording(node.title).readings)


def _default_child(node: CodeNode, context: Context) -> CodeNode:
    def claims(child: CodeNode) -> tuple[bool, int, bool, int, int, bool]:
        unsaid = min((needed - context.said - content_words(_PRESUMED) for needed in _distinctions(child)), key=len)
        return (
            bool(unsaid),
            -_open_details(child),
            child.is_residual != bool(unsaid),
            len(unsaid),
            -_echo(child, context),
            child.code[-1] != "9",
        )

    return min(node.children, key=claims)


def _open_details(node: CodeNode) -> int:
    # "Unspecified" claims less than "without" does, as for loss of consciousness.
    return node.defaults + ("unspecified" in node.title.lower()) - 2 * node.is_residual


def _seventh(node: CodeNode, context: Context) -> str:
    wanted = next((content_words(kind) for kind, cues in _ENCOUNTERS if _says(context.said, cues)), frozenset())

    def fit(character: str) -> tuple[bool, int, int]:
        meaning = node.seventh_characters[character]
        words = frozenset().union(*read_wording(meaning).readings) - content_words("fracture stage type")
        unsaid = words - context.said - wanted - content_words(f"{_PRESUMED} healing subsequent applicable not")
        is_later = "subsequent" in meaning or "sequela" in meaning
        is_open = normal_form("open") in words & context.said
        return (
            wanted <= words and is_later == bool(wanted),
            3 * is_open + len(words & context.said) - len(unsaid),
            -ord(character),
        )

    return max(node.seventh_characters, key=fit)


def _says(said: Set[str], cues: str) -> bool:
    return any(content_words(cue) <= said for cue in cues.split(";"))
