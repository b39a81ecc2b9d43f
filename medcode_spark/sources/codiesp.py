"""The CodiEsp corpus. Each case is one note, one encounter and one patient."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache, partial

from medcode_spark.errors import InputError
from medcode_spark.records import Code
from medcode_spark.sources.formats.cells import BadCell, Cells
from medcode_spark.sources.formats.delimited import read_headless
from medcode_spark.sources.formats.text_files import read_text
from medcode_spark.sources.labels import label_in
from medcode_spark.sources.rows import (
    Source,
    SourceFile,
    StagedRow,
    code_columns,
    exact_text,
    public_titles,
    staged_rows,
)
from medcode_spark.storage import Location, PathLike

TEXT_FOLDERS = {"es": "text_files", "en": "text_files_en"}
CODE_TABLES = {"D": "ICD10CM", "P": "ICD10PCS"}
MENTION_SYSTEMS = {"DIAGNOSTICO": "ICD10CM", "PROCEDIMIENTO": "ICD10PCS"}


def codiesp_source(path: PathLike, language: str = "es") -> Source:
    folder = Location.of(path)
    if language not in TEXT_FOLDERS:
        raise InputError(f"CodiEsp comes in es and en, not in {language!r}.")
    splits = [split for split in ("train", "dev", "test") if (folder / split).is_folder()]
    if not splits:
        raise InputError(f"{folder} has no train, dev or test folder. Give the folder that holds them.")
    files = []
    taken: dict[str, str] = {}
    for split in (*splits, "background"):
        texts = folder / split / TEXT_FOLDERS[language]
        cases = [file for file in texts.children() if re.fullmatch(r"[^.].*\.txt", file.name, re.IGNORECASE)]
        repeated = frozenset(file.name for file in cases) & taken.keys()
        if cases:
            files.append(SourceFile(f"{split}/{texts.name}", partial(_cases, cases, split, repeated)))
        if split == "background":
            break
        if not cases:
            raise InputError(f"{texts} is missing or has no .txt files.")
        if repeated:
            raise InputError(f"{texts / min(repeated)} is in {taken[min(repeated)]} too. Keep it in one split.")
        taken |= {file.name: split for file in cases}
        files += _label_files(folder / split, texts, language)
    return Source("codiesp", tuple(files))


def _label_files(folder: Location, texts: Location, language: str) -> list[SourceFile]:
    split = folder.name
    readers = {letter: partial(_codes, split, system) for letter, system in CODE_TABLES.items()}
    if language == "es":  # the offsets point into the Spanish text only
        readers["X"] = partial(_mentions, texts)
    tables = {letter: folder / f"{split}{letter}.tsv" for letter in readers}
    missing = [table for table in tables.values() if not table.exists()]
    if split == "test" and len(missing) == len(tables):
        return []  # the test cases were first published without their codes
    if missing:
        raise InputError(f"{missing[0]} is missing. Unpack the corpus again.")
    return [SourceFile(f"{split}/{tables[key].name}", partial(read, tables[key])) for key, read in readers.items()]


def _cases(files: list[Location], split: str, labelled_elsewhere: frozenset[str]) -> Iterator[StagedRow]:
    for file in files:
        if file.name in labelled_elsewhere:
            yield {"kind": "duplicate"}
            continue
        case = file.name[:-4]
        ids: StagedRow = {"note_id": case, "encounter_id": case, "patient_id": case}
        yield {"kind": "note", **ids, "category": "Case report", "split": split, **exact_text(read_text(file))}


def _required_code(cells: Cells, system: str) -> Code:
    if (code := label_in(cells, "code", system, trusted=True)) is None:
        raise BadCell("CODE is empty")
    return code


def _codes(split: str, system: str, file: Location) -> Iterator[StagedRow]:
    seen: set[Code] = set()

    def convert(cells: Cells) -> StagedRow:
        case, code = cells.id("case"), _required_code(cells, system)
        seen.add(code)
        return {"kind": "code", "encounter_id": case, "patient_id": case, "split": split, **code_columns(code)}

    yield from staged_rows(read_headless(file, ("case", "code"), convert))
    yield from public_titles(seen)


def mention_system(cells: Cells) -> str:
    if (system := MENTION_SYSTEMS.get(cells.raw("label").upper())) is None:
        raise BadCell("LABEL is neither DIAGNOSTICO nor PROCEDIMIENTO")
    return system


def mention_offsets(cells: Cells) -> tuple[tuple[int, int], ...]:
    if not re.fullmatch(r"\d{1,9} \d{1,9}(;\d{1,9} \d{1,9})*", offsets := cells.raw("offsets")):
        raise BadCell("OFFSETS is not a list of `start end` pairs")
    return tuple((int(start), int(end)) for start, end in map(str.split, offsets.split(";")))


def _mentions(texts: Location, file: Location) -> Iterator[StagedRow]:
    read_case = lru_cache(maxsize=1)(read_text)

    def convert(cells: Cells) -> StagedRow:
        case, system = cells.id("case"), mention_system(cells)
        spans = sorted([start, end] for start, end in mention_offsets(cells) if start < end)
        text = read_case(texts / f"{case}.txt")
        if not spans or _letters("".join(text[start:end] for start, end in spans)) != _letters(cells.raw("words")):
            raise BadCell(
                f"the offsets do not point at the mention in {case}.txt. "
                "That file was edited, or saved with other line breaks"
            )
        code, text_hash = _required_code(cells, system), exact_text(text)["text_hash"]
        return {"kind": "mention", "note_id": case, "spans": spans, "text_hash": text_hash, **code_columns(code)}

    yield from staged_rows(read_headless(file, ("case", "label", "code", "words", "offsets"), convert))


def _letters(text: str) -> list[str]:
    """A few gold mentions differ from their slice in punctuation or in the order of their fragments."""
    return sorted(filter(str.isalnum, unicodedata.normalize("NFD", text.lower())))
