"""Reads ICD-10-CM's Alphabetic Index, and its tables of neoplasms, drugs and external causes."""

import re
from typing import NamedTuple
from xml.etree import ElementTree

from medcode_spark.codes.reference import BookFile
from medcode_spark.errors import InputError

_CODE = re.compile(r"[A-Z]\d[0-9A-Z](?:\.[0-9A-Z]{1,4})?")


class IndexEntry(NamedTuple):
    title: str
    """As printed, with its nonessential modifiers in parentheses."""
    code: str | None
    """It may need more characters."""
    manifestation: str | None
    """A second code, which the book prints in brackets."""
    see: str | None
    subterms: tuple["IndexEntry", ...]


def read_index(file: BookFile) -> list[IndexEntry]:
    """The main terms of the Index to diseases, or of that to external causes."""
    return [_entry(node, "code") for node in _main_terms(file)]


def read_table(file: BookFile) -> list[list[IndexEntry]]:
    """Each of a table's six columns of codes, as an index of its own."""
    rows = _main_terms(file)
    return [[_entry(node, f"cell[@col='{column}']") for node in rows] for column in range(2, 8)]


def _main_terms(file: BookFile) -> list[ElementTree.Element]:
    found = file.read_xml().findall("letter/mainTerm")
    if not found:
        raise InputError(f"{file.member or file.path} is not a whole code book. Download it again.")
    return found


def _entry(node: ElementTree.Element, code_path: str) -> IndexEntry:
    title = "".join(text for element in node.findall("title") for text in element.itertext())
    code = _code(node, code_path) or _code(node, "subcat") or _code(node, "seecat")
    see = node.findtext("see") or node.findtext("seeAlso")
    subterms = tuple(_entry(child, code_path) for child in node.iterfind("term"))
    return IndexEntry(title, code, _code(node, "manif"), see, subterms)


def _code(node: ElementTree.Element, path: str) -> str | None:
    match = _CODE.search(node.findtext(path) or "")
    return match[0] if match else None
