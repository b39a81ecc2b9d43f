"""Finds CMS's code books in the reference folder, zipped as CMS publishes them or unpacked."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from enum import Enum
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

from medcode_spark.errors import InputError


class Book(Enum):
    """Each value matches the file's name in lower case, without separators."""

    INDEX = r"icd10cmindex"
    DRUGS = r"icd10cmdrug"
    NEOPLASMS = r"icd10cmneoplasm"
    EXTERNAL_CAUSES = r"icd10cmeindex"
    PCS_INDEX = r"icd10pcsindex"
    PCS_TABLES = r"icd10pcstables"
    PCS_DEFINITIONS = r"icd10pcsdefinitions"


class BookFile(NamedTuple):
    path: Path
    member: str | None = None
    """Its name inside `path`, if that is a zip."""

    def read_bytes(self) -> bytes:
        if self.member is None:
            return self.path.read_bytes()
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.read(self.member)
        except (zipfile.BadZipFile, zlib.error):
            raise InputError(f"{self.path} is damaged. Download it again.") from None

    def read_xml(self) -> ElementTree.Element:
        try:
            return ElementTree.fromstring(self.read_bytes())
        except ElementTree.ParseError:
            raise InputError(f"{self.path} does not hold whole XML. Download or unpack it again.") from None


def reference_folder(*, may_be_new: bool = False) -> Path:
    """`MEDCODE_REFERENCE`, or else where `medcode setup` puts the books, which need not exist."""
    if not (chosen := os.environ.get("MEDCODE_REFERENCE")):
        return Path(os.path.expanduser("~/.local/share/medcode/reference"))
    folder = Path(os.path.expanduser(chosen))
    if not folder.is_dir() and (folder.exists() or not may_be_new):
        raise InputError(
            f"MEDCODE_REFERENCE is {chosen}, which is not a folder. Name the folder that holds CMS's zips."
        )
    return folder


def find_books(folder: Path) -> dict[Book, BookFile]:
    """The latest edition of each book that the folder has."""
    found = {}
    for name, file in sorted(_xml_files(folder), key=lambda named: re.findall(r"20\d\d", named[0])):
        for book in Book:
            if not name.startswith(".") and re.match(book.value, re.sub(r"[\W_]", "", name.lower())):
                found[book] = file
    return found


def _xml_files(folder: Path) -> Iterator[tuple[str, BookFile]]:
    # macOS leaves a `._` file beside each one that it copies or zips.
    for path in sorted(folder.rglob("[!.]*")):
        if path.suffix.lower() == ".xml":
            yield path.name, BookFile(path)
        elif path.suffix.lower() == ".zip":
            try:
                with zipfile.ZipFile(path) as archive:
                    members = [name for name in archive.namelist() if name.lower().endswith(".xml")]
            except zipfile.BadZipFile:
                raise InputError(f"{path} is not a whole zip file. Download it again.") from None
            yield from ((PurePosixPath(member).name, BookFile(path, member)) for member in members)
