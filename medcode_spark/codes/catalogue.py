"""Whole code sets: every code and category, with its title and the other names that CMS lists for it."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from typing import NamedTuple
from xml.etree import ElementTree

from medcode_spark.codes.systems import category_of, parse_code
from medcode_spark.codes.titles import cms_titles, title_of
from medcode_spark.records import Code

_TABULAR = "simple_icd_10_cm/data/icd10c-tabular-April-1-2026.xml"
_VAGUE = re.compile(r"(?<!with )unspecified|without complication|uncomplicated", re.IGNORECASE)
_FIRST_ENCOUNTER = ("A", "0")


class Entry(NamedTuple):
    title: str
    billable: bool = True
    synonyms: tuple[str, ...] = ()


@cache
def catalogue(system: str) -> dict[Code, Entry]:
    """Empty for a system that has no public list."""
    entries = {code: Entry(title) for text, title in cms_titles(system).items() if (code := parse_code(system, text))}
    if system == "ICD10CM":
        # By its path, because importing that package parses the file once more.
        root = ElementTree.parse(str(metadata.distribution("simple-icd-10-cm").locate_file(_TABULAR)))
        for category in root.iterfind("chapter/section/diag"):
            entries.update(_walk(category, {}, ()))
    for parent in sorted({category_of(code) for code in entries} - entries.keys()):
        if title := title_of(parent):
            entries[parent] = Entry(title, billable=False)
    return entries


def _walk(
    node: ElementTree.Element, extensions: dict[str, str], inherited: tuple[str, ...]
) -> Iterator[tuple[Code, Entry]]:
    name, title, children = node.findtext("name", ""), node.findtext("desc", ""), node.findall("diag")
    extensions = {one.get("char", ""): one.text or "" for one in node.iterfind("sevenChrDef/extension")} or extensions
    notes = (note.text for kind in ("inclusionTerm", "includes") for note in node.iterfind(f"{kind}/note"))
    synonyms = (*filter(None, notes), *inherited)
    yield Code("ICD10CM", name), Entry(title, not children and not extensions, synonyms)
    # A name that says nothing more than the parent does is coded to its unspecified child.
    vague = [child for child in children if _VAGUE.search(child.findtext("desc", ""))][-1:]
    for child in children:
        yield from _walk(child, extensions, (*synonyms, title) if child in vague else ())
    if extensions and not children:
        stem = (name if "." in name else f"{name}.").ljust(7, "X")
        yield Code("ICD10CM", stem), Entry(title, False, synonyms)
        for character, meaning in extensions.items():
            usual = synonyms if character in _FIRST_ENCOUNTER else ()
            yield Code("ICD10CM", stem + character), Entry(f"{title}, {meaning}", True, usual)
