"""ICD-10-CM's tabular list as a tree to walk: each code's title, children and seventh characters."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from medcode_spark.codes import tabular
from medcode_spark.codes.cache import cached

_DEFAULT = re.compile(
    r"unspecified|without|uncomplicated|\bnot (?:intractable|specified|elsewhere|having|stated)|\bNOS\b", re.IGNORECASE
)
_SAYS_NOTHING = re.compile(
    r"\bunspecified(?: \w+)?|\b(?:without|not) [^,]*?(?= with |,|$)|uncomplicated|unilateral|[(\[].*?[)\]]",
    re.IGNORECASE,
)
_COMMON_WORDS = "unspecified other specified without disease disorder syndrome acute chronic right left elsewhere"
_RESIDUAL = re.compile(r"^other\b|\bother specified|, other\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class CodeNode:
    code: str
    title: str
    inclusion_terms: tuple[str, ...]
    seventh_characters: Mapping[str, str] = field(repr=False)
    """Each character that the codes at or below this node must end with, and its meaning."""
    parent: "CodeNode | None" = field(repr=False)
    children: list["CodeNode"] = field(default_factory=list, repr=False)

    @property
    def defaults(self) -> int:
        """How many details the title leaves open, as `unspecified` and `without` do."""
        return len(_DEFAULT.findall(self.title))

    @property
    def is_residual(self) -> bool:
        """It takes the stated forms of a condition that have no code of their own."""
        return bool(_RESIDUAL.search(self.title))

    @property
    def is_unspecified(self) -> bool:
        """It says no more than its parent does."""
        if self.parent is None or not self.defaults:
            return False
        if self.code.endswith("9") and "unspecified" in self.title.lower():
            return True
        return _stems(_SAYS_NOTHING.sub("", self.title)) <= _stems(self.parent.title)

    @property
    def general_form(self) -> "CodeNode":
        """The highest code that says as much as this one: I50 for I50.9, and I50.2 for I50.20."""
        return self.parent.general_form if self.parent and self.is_unspecified else self

    def shares_a_word_with(self, other: "CodeNode") -> bool:
        names = " ".join([self.title, *(term for term in self.inclusion_terms if term.endswith("NOS"))])
        return bool((_stems(names) & _stems(other.title)) - _stems(_COMMON_WORDS))

    def with_seventh(self, character: str) -> str:
        return (self.code if "." in self.code else f"{self.code}.").ljust(7, "X") + character

    def walk(self) -> Iterator["CodeNode"]:
        yield self
        for child in self.children:
            yield from child.walk()


def node_of(code: str) -> CodeNode | None:
    """The node of a dotted code, whether or not it has its placeholders and seventh character."""
    nodes = _category(code[:3])
    return nodes.get(code) or nodes.get(code[:7]) or nodes.get(code[:7].rstrip("X").rstrip("."))


def title_of(code: str) -> str | None:
    if (node := node_of(code)) is None:
        return None
    ending = node.seventh_characters.get(code[7:]) if code != node.code else None
    return f"{node.title}, {ending}" if ending else node.title


def categories() -> Iterator[CodeNode]:
    return (_category(name)[name] for name in _stored())


def billable_codes() -> Iterator[str]:
    for node in (node for category in categories() for node in category.walk() if not node.children):
        yield from map(node.with_seventh, node.seventh_characters) if node.seventh_characters else (node.code,)


def _stems(title: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]{4,}|\d", title.lower())} - {"with"}


@cache
def _category(name: str) -> dict[str, CodeNode]:
    """Parsed when first needed, since a note touches few of the 1,900 categories."""

    def build(stored: list[Any], parent: CodeNode | None) -> CodeNode:
        code, title, terms, endings, children = stored
        node = CodeNode(code, title, tuple(terms), endings or (parent.seventh_characters if parent else {}), parent)
        node.children.extend(build(child, node) for child in children)
        return node

    stored = _stored().get(name)
    return {node.code: node for node in build(json.loads(stored), None).walk()} if stored else {}


@cache
def _stored() -> dict[str, str]:
    def build() -> dict[str, str]:
        found = tabular.built_in().iterfind("chapter/section/diag")
        return {category.findtext("name", ""): json.dumps(_as_lists(category)) for category in found}

    return cached("code-tree", [Path(__file__), Path(tabular.__file__)], build)


def _as_lists(node: ElementTree.Element) -> list[Any]:
    terms = [note.text for kind in ("inclusionTerm", "includes") for note in node.iterfind(f"{kind}/note") if note.text]
    endings = {one.get("char", ""): one.text or "" for one in node.iterfind("sevenChrDef/extension")}
    return [node.findtext("name"), node.findtext("desc"), terms, endings, list(map(_as_lists, node.iterfind("diag")))]
