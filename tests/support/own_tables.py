"""A made-up hospital's own tables, and their mapping."""

import pandas as pd
import yaml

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


def frame(table, rows):
    return pd.DataFrame(list(rows), columns=COLUMNS[table])


def write_tables(folder, notes=NOTES, stays=STAYS, codes=CODES, **settings):
    """Returns the mapping's file."""
    folder.mkdir(parents=True, exist_ok=True)
    for table, rows in {"notes": notes, "stays": stays, "codes": codes}.items():
        frame(table, rows).to_csv(folder / f"{table}.csv", index=False)
    (folder / "mapping.yaml").write_text(yaml.safe_dump(MAPPING | settings))
    return folder / "mapping.yaml"
