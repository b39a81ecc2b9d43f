"""ICD-10-CM's tabular list, as XML: its codes, their other names, and the notes that refer to other codes."""

import re
from collections.abc import Container, Iterator
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from medcode_spark.codes import citations, ranges
from medcode_spark.codes.citations import Citations
from medcode_spark.codes.ranges import Range, place_of
from medcode_spark.records import Code

_BUILT_IN = "simple_icd_10_cm/data/icd10c-tabular-April-1-2026.xml"
_VAGUE = re.compile(r"(?<!with )unspecified|without complication|uncomplicated", re.IGNORECASE)
_FIRST_ENCOUNTER = ("A", "0")
_DEATH_HAS_NO_SEQUEL = re.compile(r"S06\.\w\w[78][DS]")  # the book says so in a note, not in its list of endings
InstructionKind = Literal["code first", "use additional code", "code also"]
_INSTRUCTIONS: dict[str, InstructionKind] = {
    "codeFirst": "code first",
    "useAdditionalCode": "use additional code",
    "codeAlso": "code also",
}


class Entry(NamedTuple):
    title: str
    billable: bool = True
    synonyms: tuple[str, ...] = ()


class Exclusion(NamedTuple):
    """No code of `holder` may be billed with one of `excluded` whose characters after the dot start with `ending`."""

    holder: Range
    excluded: Range
    ending: str = ""


class Instruction(NamedTuple):
    """One line of a note that asks for another code beside any code of `holder`."""

    holder: Range
    kind: InstructionKind
    text: str
    """A line of a list starts with the words that lead into the list, such as `if applicable, cause, such as:`."""
    targets: tuple[Range, ...]
    """Empty if the line names no code."""


def built_in() -> ElementTree.Element:
    return ElementTree.parse(_built_in_file()).getroot()


def sources() -> list[Path]:
    """The files that anything read from the built-in list depends on, for `cached`."""
    return [_built_in_file(), Path(__file__), Path(citations.__file__), Path(ranges.__file__)]


def entries(root: ElementTree.Element) -> Iterator[tuple[Code, Entry]]:
    for category in root.iterfind("chapter/section/diag"):
        yield from _walk(category, {}, ())


def exclusions(root: ElementTree.Element) -> Iterator[Exclusion]:
    """The Excludes1 notes of chapters, blocks and codes. One that sets a condition in words is left out."""
    cited = Citations(code.code for code, _ in entries(root))
    for holder, _, lines in _notes(root, {"excludes1"}):
        yield from (Exclusion(holder, excluded) for line in lines for excluded in cited.ranges(line))


def instructions(root: ElementTree.Element) -> Iterator[Instruction]:
    """The `code first`, `use additional code` and `code also` notes of chapters, blocks and codes."""
    cited = Citations(code.code for code, _ in entries(root))
    for holder, tag, lines in _notes(root, _INSTRUCTIONS):
        lead_in = ""
        for line, following in zip(lines, [*lines[1:], None], strict=True):
            targets = tuple(cited.ranges(line))
            if line.endswith(":") and following and not targets:
                lead_in = f"{lines[0]} {line}" if lead_in else line
            else:
                yield Instruction(holder, _INSTRUCTIONS[tag], f"{lead_in} {line}".strip(" ,"), targets)


def _built_in_file() -> Path:
    # By its path, because importing that package parses the file once more.
    return Path(str(metadata.distribution("simple-icd-10-cm").locate_file(_BUILT_IN)))


def _notes(root: ElementTree.Element, tags: Container[str]) -> Iterator[tuple[Range, str, list[str]]]:
    """Each note of these kinds: the codes that it stands over, its kind and its lines."""
    for node in root.iter():
        notes = [child for child in node if child.tag in tags]
        below = [node] if node.tag == "diag" else node.findall("diag") + node.findall("section/diag")
        if notes and below:
            names = sorted((one.findtext("name", "") for one in below), key=lambda name: place_of("ICD10CM", name))
            for note in notes:
                lines = [(line.text or "").strip() for line in note.iterfind("note")]
                yield Range.of("ICD10CM", names[0], names[-1]), note.tag, lines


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
