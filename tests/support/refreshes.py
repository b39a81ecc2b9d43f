"""Small exports of several sources, for tests of what a series of ingests leaves in the tables."""

import os
from typing import NamedTuple

import medcode_spark as medcode
from tests.support.lakehouse import rows
from tests.support.mimic import write_csv


class Note(NamedTuple):
    note_id: str
    encounter_id: str
    patient_id: str
    text: str
    written_at: str = ""
    updated_at: str = ""
    state: str = "signed"


_COLUMNS = {
    "notes": Note._fields,
    "encounters": ("encounter_id", "patient_id"),
    "billed_codes": ("encounter_id", "code"),
    "merges": ("former_id", "patient_id"),
}
_SETTINGS = {
    "notes": {"retracted": {"column": "state", "values": ["deleted"]}},
    "billed_codes": {"system": "ICD10CM"},
}


def write_source(folder, name, *, saved_at=None, **parts):
    """Writes each part that is a table as a file, and returns the mapping. Any other part is a key of the mapping."""
    folder.mkdir(parents=True, exist_ok=True)
    mapping = {"name": name}
    for part, value in parts.items():
        if part not in _COLUMNS:
            mapping[part] = value
            continue
        write_csv(file := folder / f"{part}.csv", _COLUMNS[part], value)
        if saved_at:
            os.utime(file, (saved_at, saved_at))
        columns = {column: column for column in _COLUMNS[part] if column != "state"}
        mapping[part] = {"path": str(file), **columns, **_SETTINGS.get(part, {})}
    return mapping


class Lake:
    def __init__(self, spark, folder):
        self.spark, self.folder, self.path = spark, folder, folder / "lake"

    def ingest(self, name, *, allow_older=False, allow_removals=False, **parts):
        mapping = write_source(self.folder / "export", name, **parts)
        return medcode.ingest_table(
            self.spark, self.path, mapping, allow_older=allow_older, allow_removals=allow_removals
        )

    def rows(self, query):
        return sorted(rows(self.spark, self.path, query))

    def texts(self):
        return dict(self.rows("SELECT note_id, text FROM notes"))

    def codes(self):
        return self.rows("SELECT encounter_id, code FROM billed_codes")
