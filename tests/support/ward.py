"""A small lakehouse with results written by hand, so that a test knows each code's score, flags, rank and reason."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

from pyspark.sql import functions as F

import medcode_spark as medcode
from medcode_spark.inference.stored import todays_inputs
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.lakehouse.schema import TABLES, bucket_of
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.manifest import Manifest, save_model
from tests.support.own_tables import write_tables

MARKUP = "😀😀 </script><img src=x onerror=\"document.title='run'\"><b>bold {{ 7 * 7 }}\r\n"
FILLER = "Seen on the ward round. Observations are stable, and the plan is unchanged.\n" * 80
TEXT = f"{MARKUP}No pulmonary embolism. Short of breath.\n{FILLER}Hypertension with heart failure. Transfused."
DENIED = "The notes deny it, and a denied finding is not coded."
SYMPTOM = "It is a symptom of heart failure, which is coded."
COMBINED = "Hypertension with heart failure takes a combination code."


class Suggested(NamedTuple):
    code: str
    score: float
    assigned: bool = False
    flag: str | None = None
    rank: int | None = None
    reason: str | None = None
    words: str = "embolism"
    system: str = "ICD10CM"


EMBOLISM = Suggested("I26.99", 0.9, True, rank=1)
FULL = [
    Suggested("I50.9", 0.97, True, rank=2, words="heart failure"),
    Suggested("I26.99", 0.95, flag="negated", reason=DENIED),
    Suggested("30233N1", 0.9, True, rank=1, words="Transfused", system="ICD10PCS"),
    Suggested("I11.0", 0.8, True, "combination", 1, COMBINED, "Hypertension"),
    Suggested("R06.02", 0.7, flag="integral_symptom", reason=SYMPTOM, words="Short of breath"),
    Suggested("J81.1", 0.2, words="breath"),
    Suggested("J45.909", 0.02, words="breath"),
]
# Each stay has one note and one patient, with the stay's id. Stays 20 to 29 are coded as release 0.2.0 coded them.
RESULTS = {
    **dict.fromkeys("123456789", FULL),
    "10": [EMBOLISM],
    "11": [Suggested("I26.99", 0.9, flag="uncertain", reason="An outpatient's uncertain diagnosis is not coded.")],
    "12": [Suggested("I26.99", 0.3)],
    "13": [Suggested("I26.99", 0.3, flag="negated")],
    "14": [EMBOLISM],
    "15": [Suggested("I26.99", 0.9, flag="negated", reason=DENIED)],
    "16": [],
    "17": [],
    "18": [EMBOLISM],
    "19": [EMBOLISM._replace(flag="negated")],  # from a model that has the negation rule turned off
    "20": [Suggested("I26.99", 0.9, True, "negated")],
    "21": [Suggested("I26.99", 0.9, True, "family_history")],
    "22": [Suggested("I26.99", 0.9, True)],
    "23": [Suggested("I26.99", 0.3, flag="not_billable")],
    **{str(stay): [Suggested("J18.9", 0.6, True, rank=1)] for stay in range(100, 160)},
}
BILLS = {stay: ["Z00.00"] for stay in RESULTS} | {
    **{stay: ["I50.9", "E11.9"] for stay in "13456789"},
    "2": ["428.0"],
    "11": ["I26.99"],
    "17": ["I26.99"],
    "18": ["415.19"],
}
DECISIONS = {"14": "reject", "15": "accept", "16": "add", "17": "reject"}
"""On I26.99."""


def ingest(spark, lake, folder, texts):
    notes = [(stay, stay, stay, "2024-03-04", "Signed", text) for stay, text in texts.items()]
    stays = [(stay, stay, "2024-03-04", "2024-03-09") for stay in texts]
    codes = [
        (stay, rank, "9" if code[0].isdigit() else "10", code)
        for stay in texts
        for rank, code in enumerate(BILLS[stay], 1)
    ]
    medcode.ingest_table(spark, lake, write_tables(folder, notes, stays, codes))


def write_ward(spark, folder):
    """Returns the lakehouse. Its model can suggest any ICD-10 code, and has no labels."""
    ingest(spark, folder / "lake", folder / "export", dict.fromkeys(RESULTS, TEXT))
    tables, systems = Tables(spark, Lakehouse.at(folder / "lake")), ("ICD10CM", "ICD10PCS")
    manifest = Manifest(kind="ward", systems=systems, threshold=0.5, open_code_set=True, labels=(), descriptions=())
    now = datetime.now(UTC).isoformat()
    run = {"model_digest": save_model(tables.lakehouse.models, manifest, {}).name, "run_id": "run", "revision": 1}
    run |= {"status": "coded", "coded_at": now, "threshold": 0.5, "score_floor": 0.01}
    hashes = todays_inputs(tables.snapshot([]), systems).select("encounter_id", "input_hash").collect()
    results = [run | _result(stay) | {"input_hash": input_hash} for stay, input_hash in hashes]
    tables.append("results", _rows(spark, "results", results).withColumn("bucket", bucket_of(F.col("encounter_id"))))
    seen = {"system": "ICD10CM", "code": "I26.99", "reviewer": "lead", "decided_at": now}
    decisions = [
        seen | {"encounter_id": stay, "patient_id": stay, "decision": DECISIONS[stay], "input_hash": input_hash}
        for stay, input_hash in hashes
        if stay in DECISIONS
    ]
    tables.append("decisions", _rows(spark, "decisions", decisions))
    return folder / "lake"


def _result(stay):
    codes = [one._asdict() | {"evidence": _evidence(stay, one.words)} for one in RESULTS[stay]]
    rulings = None if 20 <= int(stay) < 30 else [one for one in codes if one["rank"] or one["reason"]]
    flags = [one for one in codes if one["flag"]]
    return {"encounter_id": stay, "patient_id": stay, "suggestions": codes, "flags": flags, "rulings": rulings}


def _evidence(stay, words):
    return json.dumps([{"note_id": stay, "spans": [[TEXT.index(words), TEXT.index(words) + len(words)]]}])


def _rows(spark, table, rows):
    parsed = F.from_json(F.lit(json.dumps(rows)), f"array<struct<{TABLES[table].columns}>>", {"mode": "FAILFAST"})
    return spark.range(1, numPartitions=1).select(F.inline(parsed))
