"""Looks for a planted word in every file."""

import gzip

import pyarrow.parquet as pq

NAME, PATIENT = "Quillfeather", "pt90817263"
TEXT = f"Mr {NAME} has known congestive heart failure. {NAME} was treated for atrial fibrillation, said {NAME}."


def holders(folder, word=NAME):
    """The paths, from `folder`, of the files that have the word in their name or their content."""
    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted(str(file.relative_to(folder)) for file in files if word.lower().encode() in _content(file).lower())


def _content(file):
    content = file.read_bytes()
    if content.startswith(b"PAR1"):
        content += str(pq.ParquetFile(file).read().to_pydict()).encode()
    return file.name.encode() + (gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)
