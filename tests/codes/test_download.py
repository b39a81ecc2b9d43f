import functools
import http.server
import threading
import zipfile

import pytest

from medcode_spark.codes.download import ARCHIVES
from medcode_spark.codes.reference import Book, find_books, reference_folder
from medcode_spark.errors import InputError
from medcode_spark.pipelines.setup import setup

DIAGNOSES, PROCEDURES = ARCHIVES
MEMBERS = {
    DIAGNOSES: [f"Table and Index/icd10cm_{name}_2025.xml" for name in ("index", "drug", "neoplasm", "eindex")],
    PROCEDURES: [f"icd10pcs_{name}_2025.xml" for name in ("index", "tables", "definitions")],
}


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for member in members:
            archive.writestr(member, "<book>Cholera</book>")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder with both zips, served on loopback. `setup` downloads from it into `reference` beside it."""
    (served := tmp_path / "served").mkdir()
    for name, members in MEMBERS.items():
        write_zip(served / name, members)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("MEDCODE_BOOKS_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("MEDCODE_REFERENCE", str(tmp_path / "reference"))
        yield served
        server.shutdown()


def test_setup_downloads_the_books_once(mirror, caplog):
    assert len(setup(books=False).missing_books) == len(Book)
    assert setup().missing_books == []
    assert find_books(reference_folder())[Book.INDEX].read_xml().text == "Cholera"
    (mirror / DIAGNOSES).unlink()
    assert setup().missing_books == []
    assert "Could not" not in caplog.text


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.unlink(),
        lambda file: file.write_text("<html>Please sign in</html>"),
        lambda file: file.write_bytes(file.read_bytes()[:-30]),
        lambda file: file.write_bytes(file.read_bytes().replace(b"Cholera", b"Typhoid")),
        lambda file: write_zip(file, ["readme.txt"]),
    ],
    ids=["absent", "a page", "cut short", "changed", "another zip"],
)
def test_a_bad_download_is_not_kept_and_setup_says_what_to_do(mirror, caplog, spoil):
    spoil(mirror / PROCEDURES)
    result = setup()
    assert result.jars
    assert result.missing_books == ["pcs_index", "pcs_tables", "pcs_definitions"]
    assert [file.name for file in reference_folder().iterdir()] == [DIAGNOSES]
    assert f"copy them into {result.reference}" in caplog.text


def test_a_reference_folder_that_is_not_there_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("MEDCODE_REFERENCE", str(tmp_path / "mistyped"))
    with pytest.raises(InputError, match="mistyped, which is not a folder"):
        reference_folder()


def test_the_latest_edition_is_found_among_what_a_mac_leaves(tmp_path):
    write_zip(tmp_path / "a.zip", ["icd10cm_index_2026.xml", "__MACOSX/._icd10cm_index_2026.xml"])
    (tmp_path / "._a.zip").write_text("Not a zip")
    (tmp_path / "ICD-10-CM-Index-2025.XML").write_text("<book/>")
    assert find_books(tmp_path)[Book.INDEX].member == "icd10cm_index_2026.xml"
