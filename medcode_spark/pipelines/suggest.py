"""Codes text files, each one encounter, with no JVM."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from medcode_spark.coders.model import Model, in_batches
from medcode_spark.codes.releases import Calendar
from medcode_spark.errors import InputError
from medcode_spark.lakehouse.place import Lakehouse, LakehouseLike
from medcode_spark.progress import log
from medcode_spark.records import MAX_ENCOUNTER_CHARS, Encounter, Note, Suggestion
from medcode_spark.registry.lookup import resolve_model
from medcode_spark.sources.text_files import open_text
from medcode_spark.storage import Location, PathLike

_FILES_THAT_REPAY_TABLES = 200


def suggest(
    model: PathLike,
    files: Sequence[PathLike],
    *,
    lakehouse: LakehouseLike | None = None,
    min_score: float | None = None,
    top: int | None = None,
) -> Iterator[tuple[Encounter, list[Suggestion]]]:
    """Each file as an encounter, with its codes best first."""
    for file in files:
        if not Location.of(file).exists() or Location.of(file).is_folder():
            raise InputError(f"There is no file {file}. Give one text file for each encounter.")
    loaded = Model.load(resolve_model(model, lakehouse)[1], bulk=len(files) >= _FILES_THAT_REPAY_TABLES)
    if lakehouse is not None:
        loaded = replace(loaded, calendar=Calendar.of(Lakehouse.at(lakehouse).releases, loaded.manifest.systems))
    for batch in in_batches(map(_read, files)):
        for encounter in batch:
            if (known := loaded.out_of_vocabulary) and known.is_unreadable(*known.count([encounter.notes[0].text])):
                log.warning("The model knows few of the words in %s, so its codes mean little", encounter.encounter_id)
        yield from zip(batch, loaded.suggest(batch, min_score=min_score, top=top), strict=True)


def _read(file: PathLike) -> Encounter:
    with open_text(Location.of(file)) as content:
        text = content.read(MAX_ENCOUNTER_CHARS + 1)
    if len(text) > MAX_ENCOUNTER_CHARS:
        raise InputError(f"{file} is longer than the limit of {MAX_ENCOUNTER_CHARS:,} characters for an encounter.")
    if "\0" in text:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.")
    return Encounter(os.fspath(file), (Note(PurePath(file).stem, text),))
