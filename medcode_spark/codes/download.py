"""Downloads the code books that the reference folder lacks."""

import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from http.client import HTTPException
from pathlib import Path

from medcode_spark.codes.reference import Book, find_books
from medcode_spark.errors import InputError
from medcode_spark.progress import log

CMS_URL = "https://www.cms.gov/files/zip"
ARCHIVES = {
    "2025-code-tables-tabular-and-index.zip": {Book.INDEX, Book.DRUGS, Book.NEOPLASMS, Book.EXTERNAL_CAUSES},
    "2025-icd-10-pcs-code-tables-and-index.zip": {Book.PCS_INDEX, Book.PCS_TABLES, Book.PCS_DEFINITIONS},
}
_SILENCE_SECONDS = 5


def download_books(folder: Path, url: str) -> None:
    """Each zip is checked before it enters the folder. The first that fails ends the work with an `InputError`."""
    present = find_books(folder).keys()
    for name, books in ARCHIVES.items():
        if not books <= present:
            address = f"{url.rstrip('/')}/{name}"
            log.info("Downloading %s", address)
            try:
                _download(address, folder / name, books)
            except (OSError, HTTPException, ValueError) as error:
                raise InputError(f"Could not save {address}: {getattr(error, 'reason', error)}.") from None


def _download(address: str, file: Path, books: set[Book]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, file.name)
        with urllib.request.urlopen(address, timeout=_SILENCE_SECONDS) as response, draft.open("wb") as output:
            shutil.copyfileobj(response, output)
        if not (_is_whole(draft) and books <= find_books(draft.parent).keys()):
            raise InputError(f"{address} is not a whole zip of the code books.")
        file.parent.mkdir(parents=True, exist_ok=True)
        # The last step is a rename within the folder, so that no reader ever sees half a file.
        with tempfile.TemporaryDirectory(dir=file.parent) as beside:
            shutil.copyfile(draft, Path(beside, "part")).replace(file)


def _is_whole(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error):
        return False
