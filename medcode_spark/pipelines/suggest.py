"""Codes text files, each one encounter, with no JVM."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from medcode_spark.coders.model import Model, in_batches
from medcode_spark.codes.releases import Calendar
from medcode_spark.errors import InputError
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.progress import log
from medcode_spark.records import MAX_ENCOUNTER_CHARS, Encounter, Evidence, Note, Suggestion
from medcode_spark.registry.lookup import resolve_model
from medcode_spark.sources.formats.text_files import UTF_8, open_text
from medcode_spark.storage import Location, PathLike
from medcode_spark.text.markup import plain_text

STANDARD_INPUT = "-"
ENCOUNTER_CLASSES = ("inpatient", "outpatient", "emergency")
_FILES_THAT_REPAY_TABLES = 200


def suggest(
    model: PathLike,
    files: Sequence[PathLike],
    *,
    lakehouse: LakehouseLike | None = None,
    min_score: float | None = None,
    top: int | None = None,
    encounter_class: str | None = None,
) -> Iterator[tuple[Encounter, list[Suggestion]]]:
    """Code notes that are in files. Each file is one encounter.

    Args:
        model: `builtin:icd10`, a model's folder, or a registered NAME, NAME@alias or NAME/version.
        files: UTF-8 files of plain text, HTML or RTF; folders of them; or `-` for standard input.
        lakehouse: Where a registered name is looked up, and whose loaded code releases count.
        min_score: The lowest score to give. By default 0.01, or the model's threshold if that is lower.
        top: The most codes to give for a file. Assigned codes are kept first.
        encounter_class: `inpatient`, `outpatient` or `emergency`. By default each note's own headings tell.

    Returns:
        Each file as an encounter, with its codes in order of score. Evidence offsets are into the file's own text.

    Example:
        >>> for encounter, suggestions in suggest("builtin:icd10", ["note.txt"]):
        ...     print([found.code for found in suggestions if found.assigned])
    """
    if encounter_class not in (None, *ENCOUNTER_CLASSES):
        raise InputError(f"The encounter class must be one of {', '.join(ENCOUNTER_CLASSES)}.")
    names = [name for file in files for name in _files_at(os.fspath(file))]
    loaded = Model.load(resolve_model(model, lakehouse)[1], bulk=len(names) >= _FILES_THAT_REPAY_TABLES)
    if lakehouse is not None:
        loaded = replace(loaded, calendar=Calendar.of(Lakehouse.at(lakehouse).releases, loaded.manifest.systems))
    for batch in in_batches(Encounter(name, (_read(name),), encounter_class=encounter_class) for name in names):
        yield from zip(batch, _suggest_as_written(loaded, batch, min_score=min_score, top=top), strict=True)


def _suggest_as_written(
    model: Model, encounters: Sequence[Encounter], *, min_score: float | None, top: int | None
) -> Iterator[list[Suggestion]]:
    """Codes each one-note encounter's plain text, and points the evidence at the text as it was given."""
    plain = [replace(one, notes=(replace(one.notes[0], text=plain_text(one.notes[0].text)),)) for one in encounters]
    for encounter in plain:
        if (known := model.out_of_vocabulary) and known.is_unreadable(*known.count([encounter.notes[0].text])):
            log.warning("The model knows few of the words in %s, so its codes mean little", encounter.encounter_id)
    for given, read, found in zip(encounters, plain, model.suggest(plain, min_score=min_score, top=top), strict=True):
        yield found if read == given else _in_source(found, read.notes[0].text, given.notes[0].text)


def _in_source(suggestions: Iterable[Suggestion], plain: str, source: str) -> list[Suggestion]:
    from medcode_spark.text.offsets import SourceOffsets

    offsets = SourceOffsets(plain, source)

    def moved(passage: Evidence) -> Evidence:
        return Evidence(passage.note_id, tuple(offsets.span(*span) for span in passage.spans))

    return [one._replace(evidence=tuple(map(moved, one.evidence))) for one in suggestions]


def _files_at(name: str) -> list[str]:
    """A folder gives all the files below it that are not hidden."""
    if name == STANDARD_INPUT:
        return [name]
    if not (place := Location.of(name)).exists():
        raise InputError(f"There is no file {name}. Give one text file for each encounter, or a folder of them.")
    if not place.is_folder():
        return [name]
    if not (found := list(_files_below(place, name.rstrip("/")))):
        raise InputError(f"The folder {name} has no files.")
    return found


def _files_below(folder: Location, name: str) -> Iterator[str]:
    for child in sorted(folder.children(), key=lambda child: child.name):
        if not child.name.startswith("."):
            path = f"{name}/{child.name}"
            yield from _files_below(child, path) if child.is_folder() else (path,)


def _read(name: str) -> Note:
    text = _standard_input() if name == STANDARD_INPUT else _file(name)
    if len(text) > MAX_ENCOUNTER_CHARS:
        raise InputError(f"{name} is longer than the limit of {MAX_ENCOUNTER_CHARS:,} characters for an encounter.")
    if "\0" in text:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return Note(PurePath(name).stem, text)


def _file(name: str) -> str:
    with open_text(Location.of(name)) as content:
        return content.read(MAX_ENCOUNTER_CHARS + 1)


def _standard_input() -> str:
    try:
        with open(sys.stdin.fileno(), encoding=UTF_8, newline="", closefd=False) as content:
            return content.read(MAX_ENCOUNTER_CHARS + 1)
    except UnicodeError:
        raise InputError("Standard input is not UTF-8 text.") from None
