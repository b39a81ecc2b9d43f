"""Fetches what the package cannot carry: Delta's JARs and CMS's code books."""

import os
from dataclasses import dataclass

from medcode_spark.codes.download import ARCHIVES, CMS_URL, download_books
from medcode_spark.codes.reference import Book, find_books, reference_folder
from medcode_spark.errors import InputError
from medcode_spark.lakehouse.jars import delta_jars, require_java
from medcode_spark.progress import log


@dataclass(frozen=True)
class Installation:
    jars: list[str]
    reference: str
    """The folder of the code books."""
    missing_books: list[str]


def setup(*, books: bool = True, books_url: str | None = None) -> Installation:
    """Downloads Delta's JARs and the code books, unless they are already there.

    A failure to download the books is a warning, because everything runs without them.

    Args:
        books: Whether to download the code books.
        books_url: The address of a folder that holds CMS's zips. Default: `MEDCODE_BOOKS_URL`, or else CMS's site.

    Returns:
        The JARs' paths, the folder of the books, and the books that it still lacks.
    """
    require_java()
    jars, folder = delta_jars(download=True), reference_folder(may_be_new=True)
    if books:
        try:
            download_books(folder, books_url or os.environ.get("MEDCODE_BOOKS_URL") or CMS_URL)
            log.info("The code books are in %s", folder)
        except InputError as error:
            log.warning(
                f"{error}\nCoding works without the code books, but finds fewer codes. To add them, download "
                f"{' and '.join(ARCHIVES)} from {CMS_URL}/ on any machine, and copy them into {folder}."
            )
    present = find_books(folder)
    return Installation(list(map(str, jars)), str(folder), [book.name.lower() for book in Book if book not in present])
