"""Builds `builtin:icd10` from the code books, once, as an ordinary model folder in the user's cache.

Being a folder like any other model's, it can be copied to executors that have no books.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import medcode_spark
from medcode_spark.coders.builtin.coder import ABBREVIATIONS, DICTIONARY, PROCEDURES
from medcode_spark.coders.builtin.salience import THRESHOLD
from medcode_spark.codes.cache import cache_folder, cache_key
from medcode_spark.codes.reference import Book, BookFile, find_books, reference_folder
from medcode_spark.manifest import MANIFEST, Manifest, ModelParts, SavedSettings, save_model
from medcode_spark.progress import log
from medcode_spark.records import Code
from medcode_spark.storage import Location
from medcode_spark.text.abbreviations import read_user_list

NAME = "builtin:icd10"
_SOURCE_FOLDERS = ("coders/builtin", "codes", "guidelines", "text")
_EDITIONS_KEPT = 4


class BuiltinSettings(SavedSettings):
    books: tuple[str, ...]
    """The file names of the CMS books that it was built from."""


def builtin_model() -> Location:
    """Built again whenever the books, the user's abbreviations or this package have changed."""
    books, own_list = find_books(reference_folder()), os.environ.get("MEDCODE_ABBREVIATIONS")
    abbreviations = read_user_list(Path(own_list)) if own_list else {}
    if Book.INDEX not in books:
        log.warning(
            "Coding from the built-in titles alone. CMS's Alphabetic Index finds more diagnoses: run `medcode setup`, "
            "or set MEDCODE_REFERENCE to a folder of CMS's zips."
        )
    package = Path(medcode_spark.__file__).parent
    own = (file for name in _SOURCE_FOLDERS for file in (package / name).rglob("*.*") if file.suffix != ".pyc")
    key = cache_key([*sorted(own), *(book.path for book in books.values()), *([Path(own_list)] if own_list else [])])
    home = cache_folder() / "builtin"
    if not any(home.glob(f"{key}/*/{MANIFEST}")):
        log.info("Building %s from the code books (once)", NAME)
        home = _store(home, key, books, abbreviations)
    return Location.of(next(home.glob(f"{key}/*/{MANIFEST}")).parent)


def compile_books(
    books: Mapping[Book, BookFile], abbreviations: Mapping[str, str]
) -> tuple[dict[Code, str], ModelParts]:
    """Every code that the coder can give, with its title, and the coder's settings and files."""
    from medcode_spark.coders.builtin.book_terms import all_terms
    from medcode_spark.coders.builtin.procedures import ProcedureLinker, compile_procedures
    from medcode_spark.coders.builtin.terms import store_terms
    from medcode_spark.codes.code_tree import billable_codes, title_of

    procedures = compile_procedures(books)
    titles = {Code("ICD10CM", code): title_of(code) or "" for code in billable_codes()}
    titles |= {Code("ICD10PCS", code): title for code, title in ProcedureLinker(procedures).titles().items()}
    contents = {DICTIONARY: store_terms(all_terms(books)), PROCEDURES: procedures, ABBREVIATIONS: abbreviations}
    settings = BuiltinSettings(books=tuple(sorted(Path(book.member or book.path).name for book in books.values())))
    return titles, (settings, {name: json.dumps(content).encode() for name, content in contents.items()})


def _store(home: Path, key: str, books: Mapping[Book, BookFile], abbreviations: Mapping[str, str]) -> Path:
    titles, (settings, files) = compile_books(books, abbreviations)
    manifest = Manifest(
        kind="builtin",
        systems=("ICD10CM", "ICD10PCS"),
        threshold=THRESHOLD,
        settings=settings,
        open_code_set=True,
        labels=tuple(titles),
        descriptions=tuple(titles.values()),
    )
    try:
        save_model(Location.of(home / key), manifest, files)
    except OSError:  # a read-only home folder makes each run slower, and no more
        save_model(Location.of((home := Path(tempfile.mkdtemp())) / key), manifest, files)
    with suppress(OSError):
        for old in sorted(home.iterdir(), key=os.path.getmtime)[:-_EDITIONS_KEPT]:
            shutil.rmtree(old)
    return home
