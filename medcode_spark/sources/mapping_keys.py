"""The kinds of value that a mapping's keys take."""

import codecs
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from medcode_spark.codes.systems import system_named
from medcode_spark.errors import InputError
from medcode_spark.settings import Settings, one_or_many
from medcode_spark.sources.formats.cells import BadCell, Cells
from medcode_spark.sources.formats.dates import DateOrder
from medcode_spark.sources.formats.delimited import Quoting

Meaning = TypeVar("Meaning")
_Skippable = BeforeValidator(lambda meaning: None if meaning == "skip" else meaning)
_SAMPLE_DAY = datetime(2003, 11, 22).date()


def _system(name: str) -> str:
    try:
        return system_named(name)
    except InputError as error:
        raise ValueError(str(error).rstrip(".")) from None


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"there is no encoding {name}. Common ones are utf-8, windows-1252 and utf-16") from None
    return name if codecs.lookup(name).name != "utf-8" else "utf-8-sig"


def _date_format(pattern: str) -> str:
    sample = datetime.fromisoformat(f"{_SAMPLE_DAY}T00:00Z").strftime(pattern)
    try:
        if datetime.strptime(sample, pattern).date() == _SAMPLE_DAY:
            return pattern
    except (ValueError, re.error):
        pass
    raise ValueError(
        f"the pattern {pattern} must give a year, a month and a day in the codes of strptime, as %d-%b-%y does"
    )


Column = Annotated[str, AfterValidator(lambda name: name.strip().lower())]
Columns = Annotated[tuple[Column, ...], BeforeValidator(one_or_many)]
"""The first that has a value counts."""
System = Annotated[str, AfterValidator(_system)]


class FileKeys(Settings):
    """How a table's files are written. A mapping gives these for one table, or at its top for all."""

    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    quoting: Quoting | None = None
    date_order: DateOrder | None = None
    date_format: Annotated[tuple[Annotated[str, AfterValidator(_date_format)], ...], BeforeValidator(one_or_many)] = ()


class Retraction(Settings):
    """The values of a column that mark a note as withdrawn."""

    column: Column
    values: Annotated[frozenset[Column], BeforeValidator(one_or_many)]


class CodedColumn(Settings, Generic[Meaning]):
    """A column with what each of its values means. `skip` means nothing."""

    column: Column
    values: dict[Column, Annotated[Meaning | None, _Skippable]] = Field(default_factory=dict)

    def meaning(self, cells: Cells, usual: Mapping[str, Meaning | None], wanted: str) -> Meaning | None:
        """`usual` has the values that need no entry, and `wanted` says in the refusal what an entry may be."""
        value = cells.keyword(self.column)
        if value in self.values:
            return self.values[value]
        if value in usual:
            return usual[value]
        known = f"none of {', '.join(self.values)}" if self.values else "not a value that we know"
        raise BadCell(
            f"{self.column.upper()} is {known}. Give it as {wanted} or skip, "
            f"in `{{column: {self.column.upper()}, values: {{...}}}}`"
        )


def column_or_coded(value: Any) -> Any:
    """A column's name alone stands for a `CodedColumn` that has only the usual values."""
    return {"column": value} if isinstance(value, str) else value
