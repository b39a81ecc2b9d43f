"""A user's lists of codes: a CSV file or workbook of patterns, and PheCode maps."""

from collections.abc import Collection, Iterable, Iterator

from medcode_spark.codes.systems import system_named
from medcode_spark.errors import InputError
from medcode_spark.records import Code
from medcode_spark.sources.formats.cells import BadCell, Cells, values_of
from medcode_spark.sources.formats.tables import first_layout, read_list
from medcode_spark.storage import Location

_LISTS = [("system", "code"), ("vocabulary_id", "code"), ("vocabulary_id", "concept_code")]
_MAPS = [
    ("vocabulary_id", "code", "phecode"),
    ("vocabulary_id", "icd", "phecode"),
    ("flag", "icd", "phecode"),
    ("icd9", "phecode"),
    ("icd10cm", "phecode"),
]
_MAP_SYSTEMS = {"9": "ICD9CM", "icd9": "ICD9CM", "10": "ICD10CM"}


def read_patterns(file: Location, system: str | None) -> list[tuple[str, str]]:
    """(system, pattern) pairs. The file's own column of systems wins."""
    *named, column = layout = first_layout(file, [*_LISTS, ("code",)])
    if not (named or system):
        raise InputError(f"{file} has no SYSTEM column. Add one, or give `system` beside `file`.")

    def convert(cells: Cells) -> tuple[str, str]:
        own, pattern = cells.text(named[0]) if named else system, cells.text(column)
        if not (own and pattern):
            raise BadCell("the row needs a system and a code")
        return _system(own), pattern

    if not (pairs := list(values_of(read_list(file, layout, convert)))):
        raise InputError(f"{file} lists no code.")
    return pairs


def read_phecodes(files: Iterable[Location], wanted: Collection[str]) -> dict[str, set[Code]]:
    """The codes of each wanted PheCode and of those below it."""
    found: dict[str, set[Code]] = {phecode: set() for phecode in wanted}
    for file in files:
        for phecode, code in _read_map(file, wanted):
            found[phecode].add(code)
    return found


def _read_map(file: Location, wanted: Collection[str]) -> Iterator[tuple[str, Code]]:
    *named, column, _ = layout = first_layout(file, _MAPS)

    def convert(cells: Cells) -> list[tuple[str, Code]]:
        if not (above := [one for one in wanted if _is_within(cells.text("phecode") or "", one)]):
            return []
        name = (cells.text(named[0]) or "") if named else column
        code = cells.code(column, _MAP_SYSTEMS.get(name) or _system(name))
        return [(phecode, code) for phecode in above if code]

    return (pair for pairs in values_of(read_list(file, layout, convert)) for pair in pairs)


def _system(name: str) -> str:
    try:
        return system_named(name)
    except InputError as error:
        raise BadCell(str(error).removesuffix(".")) from None


def _is_within(phecode: str, parent: str) -> bool:
    """Maps write 008.5 as 8.5 too."""
    (whole, _, part), (parent_whole, _, parent_part) = (
        one.strip().upper().lstrip("0").partition(".") for one in (phecode, parent)
    )
    return whole == parent_whole and part.startswith(parent_part)
