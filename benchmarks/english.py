"""`builtin:icd10` on English notes: its micro-F1 against ACI-Bench's coders, and its speed on MTSamples reports."""

import csv
import os
import tarfile
import time
from collections import defaultdict
from pathlib import Path

from medcode_spark.coders.builtin.build import builtin_model
from medcode_spark.coders.model import Model
from medcode_spark.records import Encounter, Note

DATA = Path(os.environ.get("MEDCODE_TEST_DATA") or Path(__file__).parents[2] / "shared") / "data"
_REPORTS = 300


def aci_bench(model: Model, folder: Path, split: str = "*") -> dict[str, float]:
    gold = defaultdict(set)
    with (folder / "codes.csv").open(newline="") as lines:
        for row in csv.DictReader(lines):
            gold[row["encounter_id"]].add(row["code"])
    notes = [Encounter(file.stem, (Note("n", file.read_text()),)) for file in sorted(folder.glob(f"{split}/*.txt"))]
    right = assigned = billed = 0
    for note, found in zip(notes, model.suggest(notes), strict=True):
        codes = {one.code for one in found if one.assigned}
        right += len(codes & gold[note.encounter_id])
        assigned, billed = assigned + len(codes), billed + len(gold[note.encounter_id])
    return {"precision": right / assigned, "recall": right / billed, "micro_f1": 2 * right / (assigned + billed)}


def words_a_second(model: Model) -> float:
    """On one thread, and on other reports than those that warmed its caches."""
    with tarfile.open(DATA / "mtsamples.tar.gz") as archive:
        files = filter(None, map(archive.extractfile, sorted(archive, key=lambda member: member.name)[::3]))
        texts = [file.read().decode() for file in files][: 2 * _REPORTS]
    warming, timed = ([Encounter("", (Note("n", text),)) for text in half] for half in (texts[::2], texts[1::2]))
    model.suggest(warming)
    start = time.process_time()
    model.suggest(timed)
    return sum(len(text.split()) for text in texts[1::2]) / (time.process_time() - start)


def run(work: Path) -> dict[str, object]:
    figures = {}
    for name, books in (("with_the_index", DATA / "reference-2025"), ("without_it", work)):
        os.environ["MEDCODE_REFERENCE"] = str(books)
        model = Model.load(builtin_model())
        scores = {split: aci_bench(model, DATA / "aci-bench", split) for split in ("*", "valid")}
        figures[name] = {"all": scores["*"], "valid": scores["valid"], "words_a_second": words_a_second(model)}
    return figures
