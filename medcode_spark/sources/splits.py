"""Published split files: one encounter id a line, as Mullenbach et al. (2018) give them."""

import re
from collections.abc import Iterator
from functools import partial

from medcode_spark.errors import InputError
from medcode_spark.sources.formats.cells import BadCell, Cells
from medcode_spark.sources.formats.delimited import read_headless
from medcode_spark.sources.rows import Kind, SourceFile, StagedRow, staged_rows
from medcode_spark.storage import Location

_TOP = "50"
_KINDS: tuple[Kind, ...] = ("split", "subset")


def split_files(folder: Location) -> list[SourceFile]:
    present = {file.name.lower(): file for file in folder.children()}
    files = []
    for split in ("train", "dev", "test"):
        names = [f"{split}_{subset}_hadm_ids.csv" for subset in ("full", _TOP)]
        found = [present[name] for name in names if name in present]
        if not found:
            raise InputError(f"{folder} has no {names[0]}. Split files hold one admission id a line.")
        for file, kind in zip(found, _KINDS, strict=False):
            subset = _TOP if file.name.lower() == names[1] else None
            files.append(SourceFile(file.name, partial(_rows, file, {"kind": kind, "split": split, "subset": subset})))
    return files


def _rows(file: Location, listed: StagedRow) -> Iterator[StagedRow]:
    return staged_rows(read_headless(file, ["hadm_id"], partial(_row, listed), delimiter=","))


def _row(listed: StagedRow, cells: Cells) -> StagedRow:
    encounter_id = cells.id("hadm_id")
    if encounter_id.lower() == "hadm_id":
        return {"kind": "blank"}
    if not re.fullmatch(r"[\w.:-]+", encounter_id, re.ASCII):
        raise BadCell("the line is not one admission id")
    return {**listed, "encounter_id": encounter_id}
