"""Writes small MIMIC-III exports."""

import csv

NOTE_HEADER = [
    "ROW_ID",
    "SUBJECT_ID",
    "HADM_ID",
    "CHARTDATE",
    "CHARTTIME",
    "STORETIME",
    "CATEGORY",
    "DESCRIPTION",
    "CGID",
    "ISERROR",
    "TEXT",
]
CODE_HEADER = ["ROW_ID", "SUBJECT_ID", "HADM_ID", "SEQ_NUM", "ICD9_CODE"]


def note(row_id, patient, encounter, text, *, date="2150-03-04", time="", category="Discharge summary", error=""):
    return [row_id, patient, encounter, date, time, "", category, "Report", "", error, text]


def write_csv(file, header, rows):
    with open(file, "w", newline="", encoding="utf-8") as output:
        csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows([header, *rows])


def write_export(folder, notes=(), diagnoses=(), procedures=()):
    """A code row is (patient, encounter, rank, code)."""
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "NOTEEVENTS.csv", NOTE_HEADER, notes)
    for name, rows in (("DIAGNOSES_ICD", diagnoses), ("PROCEDURES_ICD", procedures)):
        write_csv(folder / f"{name}.csv", CODE_HEADER, [[number, *row] for number, row in enumerate(rows, 1)])
    return folder


AWKWARD_NOTES = [
    note(1, 7, 100, 'Chills,\r\nthen sweats.\n\nAnswered "yes", went\nout.'),
    note(2, 7, 100, "Type 1 diabetes. See D:\\", date="2150-03-06"),
    note(3, 7, 100, "Neumonía per [**Name 4**].", date="2150-03-02", time="2150-03-02 08:00:00", category="Physician "),
    note(4, 7, 100, "Meant for someone else.", error=1),
    note(5, 7, "", "Clinic film."),
    note(6, 8, 200, "😀 fever"),
    note(7, 9, 300, ""),
]
AWKWARD_DIAGNOSES = [
    *((7, 100, rank, code) for rank, code in enumerate(["4019", "0389", "E8497", "V5861"], 1)),
    (8, 200, 1, "6009"),
    (8, 200, 2, "486"),
    (9, 300, "", ""),
]
AWKWARD_PROCEDURES = [
    (7, 100, 1, "4019"),
    (7, 100, 2, "0066"),
    (8, 200, 1, "0117"),
    (8, 200, 2, "117"),
    (8, 200, 3, "117"),
]


def write_awkward(folder):
    return write_export(folder, AWKWARD_NOTES, AWKWARD_DIAGNOSES, AWKWARD_PROCEDURES)
