"""A made-up hospital's own tables, and their mapping."""

import openpyxl
import pandas as pd
import yaml

from medcode_spark.sources.table import table_source

MAPPING = {
    "name": "ward",
    "notes": {
        "path": "notes.csv",
        "note_id": "DOC",
        "encounter_id": "CSN",
        "patient_id": "MRN",
        "written_at": "Signed",
        "text": "Body",
        "retracted": {"column": "State", "values": ["Deleted"]},
    },
    "encounters": {
        "path": "stays.csv",
        "encounter_id": "CSN",
        "patient_id": "MRN",
        "started_at": "In",
        "ended_at": "Out",
    },
    "billed_codes": {
        "path": "codes.csv",
        "encounter_id": "CSN",
        "code": "Code",
        "rank": "Line",
        "system": {"column": "Set", "values": {"9": "ICD9CM", "10": "ICD10CM", "CPT": "skip"}},
    },
}
COLUMNS = {
    "notes": ["DOC", "CSN", "MRN", "Signed", "State", "Body"],
    "stays": ["CSN", "MRN", "In", "Out"],
    "codes": ["CSN", "Line", "Set", "Code"],
}
NOTES = [
    ("1", "100", "007", "2024-03-04 08:30:00", "Signed", 'Fever,\r\nand "cough". Neumonía 😀'),
    ("2", "200", "8", "2015-01-20 17:00:00", "Signed", "Renal failure."),
    ("3", "100", "007", "2024-03-05 00:00:00", "Deleted", "Wrong chart."),
]
STAYS = [("100", "007", "2024-03-04", "2024-03-09"), ("200", "8", "2015-01-19", "2015-01-21")]
CODES = [
    ("100", "1", "10", "J18.9"),
    ("100", "2", "CPT", "99213"),
    ("200", "1", "9", "038.9"),
    ("200", "2", "9", "250.00"),
]


def rows_of(source, *keys):
    rows = [row for file in source.files for row in file.rows() if row["kind"] != "blank"]
    if keys:
        return [tuple(row.get(key) for key in keys) for row in rows]
    return [{key: value for key, value in row.items() if key not in ("line", "written")} for row in rows]


def read(mapping, *keys):
    return rows_of(table_source(mapping), *keys)


def frame(table, rows):
    return pd.DataFrame(list(rows), columns=COLUMNS[table])


def write_workbook(file, **sheets):
    """A cell is a value, or a pair of a value and its number format."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for line, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                value, shown = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(line, column, value)
                written.number_format = shown or written.number_format
    workbook.save(file)
    return file


def write_tables(folder, notes=NOTES, stays=STAYS, codes=CODES, **settings):
    """Returns the mapping's file."""
    folder.mkdir(parents=True, exist_ok=True)
    for table, rows in {"notes": notes, "stays": stays, "codes": codes}.items():
        frame(table, rows).to_csv(folder / f"{table}.csv", index=False)
    (folder / "mapping.yaml").write_text(yaml.safe_dump(MAPPING | settings))
    return folder / "mapping.yaml"
