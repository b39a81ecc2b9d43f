"""Delta to Delta on two cores: ingest, a full run, and a night on which 1% of encounters got an addendum.

Each job has a process of its own. "Start-up aside" means that the process first codes a small lakehouse.
"""

import csv
import gzip
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import medcode_spark as medcode
from benchmarks.memory import peak_memory
from medcode_spark.coders.model import Model, without_collector
from medcode_spark.records import Encounter, Note
from medcode_spark.storage import Location
from medcode_spark.synthetic.hospital import write_hospital

NOTE_COUNTS = [int(count) for count in os.environ.get("BENCH_NOTES", "100000,1000000").split(",")]
_NOTES_A_STAY, _BARE_ENCOUNTERS, _HUGE_TOKENS = 5, 10_000, 500_000
_SPAWN = multiprocessing.get_context("spawn")


def run(work: Path) -> dict[str, object]:
    from benchmarks import paper_size  # not at the top: the measured processes must not load torch

    model = paper_size.save(work)
    hospital = {"codes": paper_size.CODES, "vocabulary": paper_size.WORDS, "words": 1500}
    write_hospital(work / "small", admissions=1000, seed=1, **hospital)
    _apart(_ingest, work / "small", work / "small-lake")
    results: dict[str, Any] = {}
    for notes in NOTE_COUNTS:
        export, lake = work / str(notes), work / f"{notes}-lake"
        rows = write_hospital(export, admissions=round(notes * 1.002) // _NOTES_A_STAY, **hospital)
        figures = {"notes": rows["NOTEEVENTS.csv.gz"], "ingest": _apart(_ingest, export, lake)}
        before = _bare_rate(export, model)
        figures |= _apart(_nights, work, lake, model)
        bare = (before + _bare_rate(export, model)) / 2
        figures["cold_night"] = _apart(_code, lake, model)
        rate = figures["full"]["encounters"] / figures["full"]["seconds"]
        results[f"{notes} notes"] = figures | {"bare_encounters_a_second": bare, "full_vs_bare": rate / bare}
    small, large = (results[f"{notes} notes"] for notes in (NOTE_COUNTS[0], NOTE_COUNTS[-1]))
    results["growth"] = {
        f"{job}_{figure}": large[job][figure] / small[job][figure]
        for job in ("ingest", "full")
        for figure in ("seconds", "peak_mb")
    }
    return results | {"huge_encounter": _apart(_huge_encounter, work, model)}


def _apart(job: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, _SPAWN) as pool:
        figures = pool.submit(job, *arguments).result()
    print(job.__name__, figures, file=sys.stderr)
    return figures


def _measured(job: Callable[[], object]) -> dict[str, Any]:
    with peak_memory() as peaks:
        started = time.perf_counter()
        job()
        seconds = time.perf_counter() - started
    return {"seconds": seconds, **peaks}


def _ingest(export: Path, lake: Path) -> dict[str, Any]:
    figures = _measured(lambda: medcode.ingest_mimic3(medcode.get_session(), lake, export))
    return figures | {"file_mb": sorted(file.stat().st_size // 10**6 for file in lake.glob("notes/*.parquet"))}


def _code(lake: Path, model: Location) -> dict[str, Any]:
    summaries = []
    figures = _measured(lambda: summaries.append(medcode.code(medcode.get_session(), lake, model.uri)))
    return figures | {"encounters": summaries[0].coded}


def _add_notes(lake: Path, notes: list[tuple[str, str, str]]) -> None:
    """Ingests (patient, encounter, text) as an export of its own."""
    export = lake.with_name(f"export-{time.time_ns()}")
    export.mkdir()
    for name in ("DIAGNOSES_ICD", "PROCEDURES_ICD"):
        (export / f"{name}.csv").write_text("subject_id,hadm_id,seq_num,icd9_code\n")
    with open(export / "NOTEEVENTS.csv", "w", newline="") as file:
        file.write("row_id,subject_id,hadm_id,text,chartdate,charttime,category,iserror\n")
        csv.writer(file).writerows(
            [f"{export.name}-{row}", *note, "2150-01-01", "", "", ""] for row, note in enumerate(notes)
        )
    medcode.ingest_mimic3(medcode.get_session(), lake, export)


def _addenda(lake: Path, one_in: int) -> None:
    query = f"SELECT patient_id, encounter_id, 'Addendum.' FROM encounters WHERE encounter_id % {one_in} = 0"
    _add_notes(lake, medcode.sql(medcode.get_session(), lake, query).collect())


def _nights(work: Path, lake: Path, model: Location) -> dict[str, Any]:
    _addenda(work / "small-lake", one_in=1)
    _code(work / "small-lake", model)
    full = _code(lake, model)
    _addenda(lake, one_in=100)
    night, unchanged = _code(lake, model), _code(lake, model)
    _addenda(lake, one_in=100)  # for a night in a new process
    kept = medcode.sql(medcode.get_session(), lake, "SELECT avg(size(suggestions)) FROM results").collect()[0][0]
    figures = {"full": full, "night": night, "unchanged": unchanged, "codes_kept": kept}
    return figures | {"night_vs_full": night["seconds"] / full["seconds"]}


def _huge_encounter(work: Path, model: Location) -> dict[str, Any]:
    words = (word for encounter in _read(work / "small") for note in encounter.notes for word in note.text.split())
    _add_notes(work / "small-lake", [("1", "1", " ".join(islice(words, _HUGE_TOKENS)))])
    return _code(work / "small-lake", model)


def _read(export: Path) -> list[Encounter]:
    with gzip.open(export / "NOTEEVENTS.csv.gz", "rt", newline="") as file:
        stays = islice(groupby(csv.DictReader(file), lambda row: row["HADM_ID"]), _BARE_ENCOUNTERS)
        return [Encounter(stay, tuple(Note(row["ROW_ID"], row["TEXT"]) for row in rows)) for stay, rows in stays]


def _bare_rate(export: Path, model: Location) -> float:
    """Encounters a second for two processes that have their text in memory and store nothing."""
    with _SPAWN.Manager() as manager, ProcessPoolExecutor(2, _SPAWN) as pool:
        ready = manager.Barrier(2)
        return sum(pool.map(_bare_process, [export] * 2, [model] * 2, range(2), [ready] * 2))


def _bare_process(export: Path, folder: Location, half: int, ready: Any) -> float:
    from threadpoolctl import threadpool_limits

    model, encounters = Model.load(folder, bulk=True), _read(export)[half::2]
    with threadpool_limits(1), without_collector():
        model.suggest(encounters[:500])
        ready.wait()
        started = time.perf_counter()
        for _ in model.rank(encounters):
            pass
        return len(encounters) / (time.perf_counter() - started)
