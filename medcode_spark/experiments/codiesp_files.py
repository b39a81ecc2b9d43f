"""The CodiEsp task's files: gold labels, submissions and lists of valid codes."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from medcode_spark.codes.systems import parse_code
from medcode_spark.records import Code, Evidence, Mention
from medcode_spark.sources.codiesp import MENTION_SYSTEMS, mention_offsets, mention_system
from medcode_spark.sources.formats.cells import BadCell, Cells, values_of
from medcode_spark.sources.formats.delimited import read_headless
from medcode_spark.sources.formats.text_files import read_lines
from medcode_spark.storage import Location

Value = TypeVar("Value")
_HEADINGS = re.compile(r"(icd.*)?codes?|c[oó]digo", re.IGNORECASE)
_LABELS = {system: label for label, system in MENTION_SYSTEMS.items()}


def read_codes(file: Location, system: str) -> dict[str, list[Code]]:
    """Each case's codes, in the file's order."""
    return _by_case(file, ("case", "code"), lambda cells: _code(cells.raw("code"), system))


def read_mentions(file: Location, *, gold: bool) -> dict[str, list[Mention]]:
    """Spans are left in the order that they are written in, as the official script takes them."""

    def convert(cells: Cells) -> Mention:
        spans = mention_offsets(cells)
        if len(spans) > 1 and not gold:
            raise BadCell("OFFSETS must be one `start end`, with no `;`")
        return Mention(_code(cells.raw("code"), mention_system(cells)), Evidence(cells.id("case"), spans))

    columns = ("case", "label", "code", "words", "offsets") if gold else ("case", "offsets", "label", "code")
    return _by_case(file, columns, convert)


def read_valid_codes(file: Location) -> set[str]:
    """The first column, in upper case and without dots."""
    return {undotted(line.partition("\t")[0].strip().strip('"')) for line in read_lines(file)}


def undotted(code: str) -> str:
    return code.upper().replace(".", "")


def code_line(case: str, code: str) -> str:
    return f"{case}\t{code.lower()}\n"


def mention_line(case: str, code: str, system: str, place: Evidence) -> str:
    return f"{case}\t{place.spans[0][0]} {place.spans[-1][1]}\t{_LABELS[system]}\t{code.lower()}\n"


def _code(written: str, system: str) -> Code:
    """A code of a strange form is no error here: it is a wrong prediction."""
    if not written or _HEADINGS.fullmatch(written):
        raise BadCell("CODE is empty or a heading. These files have no header row")
    return parse_code(system, written) or Code(system, written.upper())


def _by_case(file: Location, columns: Sequence[str], convert: Callable[[Cells], Value]) -> dict[str, list[Value]]:
    by_case = defaultdict(list)
    for case, value in values_of(read_headless(file, columns, lambda cells: (cells.id("case"), convert(cells)))):
        by_case[case].append(value)
    return dict(by_case)
