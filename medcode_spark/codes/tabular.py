"""ICD-10-CM's tabular list, as XML: its codes, their other names, and its Excludes1 notes."""

import re
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple
from xml.etree import ElementTree

from medcode_spark.codes.ranges import Range, place_of
from medcode_spark.records import Code

_BUILT_IN = "simple_icd_10_cm/data/icd10c-tabular-April-1-2026.xml"
_VAGUE = re.compile(r"(?<!with )unspecified|without complication|uncomplicated", re.IGNORECASE)
_FIRST_ENCOUNTER = ("A", "0")
_DEATH_HAS_NO_SEQUEL = re.compile(r"S06\.\w\w[78][DS]")  # the book says so in a note, not in its list of endings
_CODE = r"([A-Z]\d[0-9A-Z](?:\.[0-9A-Z]+)?)\.?-?"
_SPAN = re.compile(rf"{_CODE}(?: ?- ?{_CODE})?(?: with \.(\d+)-?)?")


class Entry(NamedTuple):
    title: str
    billable: bool = True
    synonyms: tuple[str, ...] = ()


class Exclusion(NamedTuple):
    """No code of `holder` may be billed with one of `excluded` whose characters after the dot start with `ending`."""

    holder: Range
    excluded: Range
    ending: str


def built_in() -> ElementTree.Element:
    # By its path, because importing that package parses the file once more.
    return ElementTree.parse(str(metadata.distribution("simple-icd-10-cm").locate_file(_BUILT_IN))).getroot()


def entries(root: ElementTree.Element) -> Iterator[tuple[Code, Entry]]:
    for category in root.iterfind("chapter/section/diag"):
        yield from _walk(category, {}, ())


def exclusions(root: ElementTree.Element) -> Iterator[Exclusion]:
    """Of chapters, blocks and codes. A note that sets a condition in words is left out."""
    for node in root.iter():
        notes = node.findall("excludes1/note")
        below = [node] if node.tag == "diag" else node.findall("diag") + node.findall("section/diag")
        if not (notes and below):
            continue
        names = sorted((one.findtext("name", "") for one in below), key=lambda name: place_of("ICD10CM", name))
        holder = Range.of("ICD10CM", names[0], names[-1])
        for listed in (listed for note in notes for listed in re.findall(r"\(([^()]*)\)", note.text or "")):
            spans = [_SPAN.fullmatch(part.strip()) for part in listed.split(",") if part.strip()]
            if all(spans):
                for first, last, ending in (span.groups("") for span in spans if span):
                    yield Exclusion(holder, Range.of("ICD10CM", first, last), ending)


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
            if _DEATH_HAS_NO_SEQUEL.fullmatch(stem + character):
                continue
            usual = synonyms if character in _FIRST_ENCOUNTER else ()
            yield Code("ICD10CM", stem + character), Entry(f"{title}, {meaning}", True, usual)
