"""Reads what the linker needs from the ICD-10-PCS tables, Index and definitions, or else from the built-in titles."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import TypedDict
from xml.etree.ElementTree import Element

from medcode_spark.codes.reference import Book, BookFile
from medcode_spark.codes.titles import cms_titles

_PART_IN_TITLE = re.compile(
    r"(?:(?:Excision|Drainage|Inspection|Extraction|Fusion|Replacement) of|Repair|Detachment at) "
    r"(.+?), (?:Open|Perc|Via|External)"
)
# The Index gives every root operation that a word can mean. Its ending says which is usual.
_USUAL_OPERATIONS = {
    "ectomy": "TBC",
    "lithotomy": "C",
    "ostomy": "19",
    "otomy": "89N",
    "plasty": "QU7",
    "pexy": "SQ",
    "rrhaphy": "Q",
    "centesis": "9",
    "scopy": "J",
    "olysis": "N",
    "plication": "V",
}
_USUAL_APPROACHES = {"centesis": "3", "scopy": "8"}


class ProcedureBooks(TypedDict):
    """It is fit for JSON. A part is two characters: the body system and the body part."""

    endings: dict[str, str]
    """For the first four characters of a code, the last three of each valid code, with spaces between."""
    new_titles: dict[str, str]
    """Of the codes that the built-in list lacks."""
    part_names: dict[str, str]
    body_part_key: dict[str, list[str]]
    """The parts that an anatomical name stands for."""
    device_key: dict[str, str]
    """The device value that a brand stands for."""
    index: dict[str, str]
    """The template of a code for each name of a procedure in the Index."""


def compile_procedures(books: Mapping[Book, BookFile]) -> ProcedureBooks:
    """Any of the books may be missing."""
    built_in = cms_titles("ICD10PCS")
    titles = dict(_table_codes(books[Book.PCS_TABLES].read_xml())) if Book.PCS_TABLES in books else built_in
    endings = defaultdict(list)
    for code in sorted(titles):
        endings[code[:4]].append(code[4:])
    compiled = ProcedureBooks(
        endings={start: " ".join(own) for start, own in endings.items()},
        new_titles={code: title for code, title in titles.items() if code not in built_in},
        part_names=_part_names(built_in),
        body_part_key={},
        device_key={},
        index=dict(_index_terms(books[Book.PCS_INDEX].read_xml())) if Book.PCS_INDEX in books else {},
    )
    if Book.PCS_DEFINITIONS in books:
        definitions = books[Book.PCS_DEFINITIONS].read_xml()
        compiled["body_part_key"] = _body_part_key(definitions, compiled["part_names"])
        compiled["device_key"] = dict(_brands(definitions))
    return compiled


def _table_codes(tables: Element) -> Iterator[tuple[str, str]]:
    def values(parent: Element) -> list[list[tuple[str, str]]]:
        return [
            [(one.get("code", ""), one.text or "") for one in axis.findall("label")] for axis in parent.findall("axis")
        ]

    for table in tables.iter("pcsTable"):
        for row in table.iter("pcsRow"):
            for axes in product(*values(table), *values(row)):
                title = ", ".join(label for character, label in axes[2:] if character != "Z")
                yield "".join(character for character, _ in axes), title


def _part_names(titles: Mapping[str, str]) -> dict[str, str]:
    """The shortest wording is the part alone, with no device or qualifier."""
    names: dict[str, str] = {}
    for code, title in titles.items():
        if code[0] == "0" and (named := _PART_IN_TITLE.match(title)):
            name = re.sub(r" with .*|, (?:Complete|High|Mid|Low|Partial).*", "", named[1])
            names[code[1] + code[3]] = min(name, names.get(code[1] + code[3], name), key=len)
    return names


def _key_entries(definitions: Element, axis: str) -> Iterator[tuple[list[str], str]]:
    for terms in definitions.iterfind(f"section[@code='0']/axis[@pos='{axis}']/terms"):
        values = [title.text or "" for title in terms.iterfind("title")]
        yield from ((values, included.text or "") for included in terms.iterfind("includes"))


def _body_part_key(definitions: Element, part_names: Mapping[str, str]) -> dict[str, list[str]]:
    def words(name: str) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", name))

    parts = {words(name): part for part, name in part_names.items()}
    key: dict[str, list[str]] = defaultdict(list)
    for values, name in _key_entries(definitions, "4"):
        unsided = (words(value) for value in values if "Left" not in value and "Bilateral" not in value)
        key[re.sub(r"\(.*?\)", "", name)] += [parts[value] for value in unsided if value in parts]
    return dict(key)


def _brands(definitions: Element) -> Iterator[tuple[str, str]]:
    for values, name in _key_entries(definitions, "6"):
        if brand := re.match(r"([A-Z]\w{3,})(?:\(R\)|\(tm\)| .*[Ss]tent)", name):
            yield brand[1].lower(), values[0]


def _index_terms(index: Element) -> Iterator[tuple[str, str]]:
    for term in index.iter("mainTerm"):
        names = term.findtext("title", "").lower().split(", ")
        ending = next((ending for ending in _USUAL_OPERATIONS if all(name.endswith(ending) for name in names)), None)
        starts = [node.text or "" for node in term.iter() if node.tag in ("code", "codes", "tab")]
        surgical = [start for start in starts if start.startswith("0")]
        for operation in _USUAL_OPERATIONS[ending] if ending else "":
            if own := [start for start in surgical if start[2] == operation]:
                template = _template(own, _USUAL_APPROACHES.get(ending or "", "0"))
                yield from ((name, template) for name in names if name.isalpha())
                break


def _template(starts: list[str], approach: str) -> str:
    if len(starts) == 1 and len(starts[0]) == 7:
        return starts[0]
    if len({start[:4] for start in starts}) == 1 and len(starts[0]) > 3:
        return f"{starts[0][:4]}{approach}ZZ"
    return f"0[{''.join(sorted({start[1] for start in starts}))}]{starts[0][2]}*{approach}ZZ"
