"""Random histories of two sources. After each step, the tables must hold what an in-memory hospital says is true."""

import itertools
import random
from datetime import date, timedelta

import pytest

from medcode_spark import commands
from medcode_spark.errors import InputError
from tests.support.privacy import holders
from tests.support.refreshes import Lake, Note

CODES = ["I10", "R05.9", "J18.9", "E11.9"]


class Hospital:
    """`ehr` sends complete exports and owns the stays. `radiology` sends only what changed, under the patient id that
    each note was written with. Neither hears of an erasure.
    """

    def __init__(self, seed):
        self.draw, self.numbers, self.day = random.Random(seed), itertools.count(), date(2024, 1, 1)
        self.stays = {f"stay-{number}-": f"mrn-{number // 2}-" for number in range(12)}
        self.former_ids = {}  # to today's id
        self.erased = set()  # today's ids
        self.notes = {"ehr": {}, "radiology": {}}
        self.bills = {"ehr": {}, "radiology": {}}
        self.first_texts = {}

    def night(self, source):
        """Changes some notes and bills, and returns the source's export."""
        self.day += timedelta(days=1)
        notes, changed = self.notes[source], []
        for note_id in self.draw.sample(sorted(notes), min(4, len(notes))):
            note = notes.pop(note_id)
            event = self.draw.choice(["amend", "edit back", "move", "remove"])
            if event == "remove":
                changed.append(note._replace(state="deleted"))
                continue
            if event == "move" and self.stays[note.encounter_id] not in self.erased:
                stay = self.draw.choice([stay for stay, patient in self.stays.items() if patient not in self.erased])
                note = note._replace(encounter_id=stay, patient_id=self.stays[stay])
            else:
                note = note._replace(text=self._text() if event == "amend" else self.first_texts[note_id])
            notes[note_id] = note
            changed.append(note)
        for stay in self.draw.sample(sorted(self.stays), 3 if notes else 10):
            note = Note(f"note-{next(self.numbers)}-", stay, self.stays[stay], self._text(), str(self.day))
            notes[note.note_id], self.first_texts[note.note_id] = note, note.text
            changed.append(note)
        rebilled = {stay: self.draw.sample(CODES, 2) for stay in self.draw.sample(sorted(self.stays), 6)}
        self.bills[source] |= rebilled
        if source == "radiology":
            return {"notes": changed, "billed_codes": _code_rows(rebilled)}
        return {
            "notes": [note._replace(patient_id=self.stays[note.encounter_id]) for note in notes.values()],
            "encounters": list(self.stays.items()),
            "billed_codes": _code_rows(self.bills[source]),
            "complete": True,
        }

    def change_ids(self):
        """One patient is merged into another. Another, and everyone who was erased, gets a new id and a new stay."""
        merged, survivor, renamed = self.draw.sample(self.patients(), 3)
        new_ids = {patient: f"mrn-{100 + next(self.numbers)}-" for patient in [renamed, *sorted(self.erased)]}
        renames = new_ids | {merged: survivor}
        self.stays = {stay: renames.get(patient, patient) for stay, patient in self.stays.items()}
        self.stays |= {f"stay-{100 + next(self.numbers)}-": patient for patient in new_ids.values()}
        self.former_ids = {old: renames.get(new, new) for old, new in self.former_ids.items()} | renames
        self.erased = {renames[patient] for patient in self.erased}

    def patients(self):
        return sorted(set(self.stays.values()) - self.erased)

    def expected(self):
        stays = {stay: patient for stay, patient in self.stays.items() if patient not in self.erased}
        notes = [
            (note.note_id, source, note.encounter_id, stays[note.encounter_id], note.text)
            for source, own in self.notes.items()
            for note in own.values()
            if note.encounter_id in stays
        ]
        codes = {row for bills in self.bills.values() for row in _code_rows(bills) if row[0] in stays}
        return sorted(stays.items()), sorted(notes), sorted(codes)

    def _text(self):
        return f"text-{next(self.numbers)}-"


def _code_rows(bills):
    return [(stay, code) for stay, codes in bills.items() for code in codes]


class History:
    def __init__(self, lake, seed):
        self.lake, self.hospital, self.exports, self.splits = lake, Hospital(seed), [], {}
        self.draw = self.hospital.draw

    def ehr(self):
        self._send("ehr")

    def radiology(self):
        self._send("radiology")

    def merge(self):
        self.hospital.change_ids()
        self._send("ehr")

    def replay(self):
        source, export = self.draw.choice(self.exports[:-1] or self.exports)
        self.lake.ingest(source, **export)

    def collide(self):
        _, notes, _ = self.hospital.expected()
        note_id, _, stay, *_ = self.draw.choice(notes)
        ids = self.draw.choice([(note_id, "clinic-stay"), ("clinic-note", stay)])
        with pytest.raises(InputError, match="id_prefix"):
            self.lake.ingest("clinic", notes=[Note(*ids, "stranger", "Someone else's note.")])

    def erase(self):
        hospital = self.hospital
        renamed = sorted(set(hospital.former_ids.values()) - hospital.erased)
        patient = self.draw.choice(renamed or hospital.patients())
        ids = sorted([patient, *(old for old, new in hospital.former_ids.items() if new == patient)])
        texts = [text for *_, owner, text in hospital.expected()[1] if owner == patient]
        assert commands.erase(self.lake.spark, self.lake.path, self.draw.choice(ids)).patient_ids == ids
        assert [word for word in (*ids, *texts) if holders(self.lake.path, word)] == []
        hospital.erased.add(patient)

    def check(self):
        stays = self.lake.rows("SELECT encounter_id, patient_id, split FROM encounters")
        notes = self.lake.rows("SELECT note_id, source, encounter_id, patient_id, text FROM notes")
        assert ([stay[:2] for stay in stays], notes, self.lake.codes()) == self.hospital.expected()
        assert [stay for stay, _, split in stays if self.splits.setdefault(stay, split) != split] == []

    def _send(self, source):
        export = self.hospital.night(source)
        self.exports.append((source, export))
        assert self.lake.ingest(source, **export).held_back == 0


def run_history(spark, folder, seed, steps):
    history = History(Lake(spark, folder), seed)
    for step in steps:
        getattr(history, step)()
        history.check()


@pytest.mark.main_job
def test_a_short_history_with_every_kind_of_step(spark, tmp_path):
    run_history(spark, tmp_path, 0, ["ehr", "radiology", "merge", "replay", "collide", "erase", "merge"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_no_history_loses_a_row_or_files_text_under_another_patient(spark, tmp_path, seed):
    steps = ["ehr", "radiology", "radiology", "radiology", "merge", "merge", "replay", "replay", "collide", "erase"]
    random.Random(seed).shuffle(steps)
    run_history(spark, tmp_path, seed, ["ehr", *steps])
