"""JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from typing import Any

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import Parsed, RowParser, Value
from medcode_spark.sources.formats.text_files import UTF_8, read_lines
from medcode_spark.storage import Location

JSON_LINES_SUFFIXES = ("jsonl", "ndjson", "json")
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)  # so that the code 250.00 keeps its zeros


def parse_object(file: Location, number: int, line: str) -> dict[str, Any]:
    """The object on a line, with its numbers as they are written. A blank line gives an empty one."""
    try:
        found = {} if line.isspace() else _DECODER.decode(line)
    except RecursionError:
        raise InputError(f"{file}, line {number}: the JSON is nested too deeply to be read.") from None
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise InputError(f"{file}, line {number}: the line is not one whole JSON object.")
    return found


def read_json_lines(file: Location, parser: RowParser[Value], encoding: str = UTF_8) -> Parsed[Value]:
    columns, seen = parser.columns, set[str]()

    def rows() -> Iterator[tuple[int, list[str]]]:
        for number, line in enumerate(read_lines(file, encoding), 1):
            fields = {key.lower(): value for key, value in parse_object(file, number, line).items()}
            seen.update(fields)
            cells = [fields.get(column) for column in columns]
            if any(isinstance(cell, list | dict) for cell in cells):
                raise InputError(
                    f"{file}, line {number}: a mapped field holds a list or an object. Give each value a row."
                )
            yield number, ["" if cell is None else whole_characters(str(cell)) for cell in cells]

    yield from parser.parse(file, columns, rows())
    if seen and (missing := parser.missing_from(list(seen))):
        raise InputError(f"{file} has the field {', '.join(missing).upper()} in no line.")


def whole_characters(text: str) -> str:
    """Half of an emoji, which JSON can spell and UTF-8 cannot, becomes one character that is not a letter."""
    return text if text.isascii() else text.encode(errors="replace").decode()
