"""A CMS release of a code set: its codes file, its order file, or ICD-10-CM's tabular XML."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from medcode_spark.codes import tabular
from medcode_spark.codes.systems import parse_code
from medcode_spark.codes.tabular import Entry, Exclusion
from medcode_spark.errors import InputError
from medcode_spark.records import Code
from medcode_spark.sources.formats.cells import BadCell, Cells, values_of
from medcode_spark.sources.formats.tables import read_list
from medcode_spark.sources.formats.text_files import open_text, read_lines
from medcode_spark.storage import Location

_ORDER_LINE = re.compile(r"\d{5} (\S+) +([01]) .{60} (.+)")
_CODE_LINE = re.compile(r"(\S+)()\s+(.+)")


def read_release(file: Location, system: str) -> tuple[dict[Code, Entry], list[Exclusion]]:
    name, notes = file.name.lower().removesuffix(".gz"), []
    if name.endswith(".xml"):
        with open_text(file) as text:
            try:
                root = ElementTree.parse(text).getroot()
            except ElementTree.ParseError:
                raise InputError(f"{file} is not whole XML. Unpack the release again.") from None
        entries, notes = dict(tabular.entries(root) if system == "ICD10CM" else ()), list(tabular.exclusions(root))
    else:
        entries = dict(_table(file, system) if name.endswith((".csv", ".xlsx")) else _lines(file, system))
    if not any(entry.billable for entry in entries.values()):
        raise InputError(f"{file} lists no billable {system} code. Give the release's codes, order or tabular file.")
    return entries, notes


def _table(file: Location, system: str) -> Iterator[tuple[Code, Entry]]:
    def convert(cells: Cells) -> tuple[Code, Entry]:
        if (code := cells.code("code", system)) is None or (billable := cells.number("billable")) not in (0, 1):
            raise BadCell("the row needs a CODE, and 0 or 1 for BILLABLE")
        return code, Entry(cells.raw("long").strip(), bool(billable))

    return values_of(read_list(file, ("code", "billable", "long"), convert))


def _lines(file: Location, system: str) -> Iterator[tuple[Code, Entry]]:
    # CMS wrote ICD-9's files in Latin-1.
    lines = read_lines(file, "latin-1") if system.startswith("ICD9") else read_lines(file)
    for number, line in enumerate(map(str.strip, lines), 1):
        match = _ORDER_LINE.fullmatch(line) or _CODE_LINE.fullmatch(line)
        code = parse_code(system, match[1]) if match else None
        # Only an order file has the headings of ICD-10-PCS's tables, which are shorter than a code.
        if match and code and (system != "ICD10PCS" or match[2] or len(code.code) == 7):
            yield code, Entry(match[3].strip(), match[2] != "0")
        elif line:
            raise InputError(f"{file}, line {number}: the line is not an {system} code and its title. Check --system.")
