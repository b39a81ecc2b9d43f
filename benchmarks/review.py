"""The review server's answers, over HTTP, in a lakehouse of 100,000 encounters."""

import json
import random
import statistics
import threading
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path

import medcode_spark as medcode
from benchmarks import paper_size
from medcode_spark import commands

ENCOUNTERS, _OPENED = 100_000, 40


def run(work: Path) -> dict[str, object]:
    spark, lake = medcode.get_session(), work / "lake"
    commands.synth(
        work / "export", admissions=ENCOUNTERS, codes=paper_size.CODES, vocabulary=paper_size.WORDS, words=600
    )
    medcode.ingest_mimic3(spark, lake, work / "export")
    medcode.code(spark, lake, paper_size.save(work).uri)
    return measure(lake)


def measure(lake: Path) -> dict[str, object]:
    spark = medcode.get_session()
    ids = sorted(row[0] for row in medcode.sql(spark, lake, "SELECT encounter_id FROM encounters").collect())
    chosen, started = random.Random(0).sample(ids, _OPENED), time.perf_counter()
    with commands.review_server(spark, lake) as server:
        figures: dict[str, object] = {"start_seconds": time.perf_counter() - started}
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def ask(action: str, **body: str) -> None:
            connection = HTTPConnection(*server.server_address)
            connection.request("POST", f"/{action}?token={server.token}", json.dumps(body))
            reply = connection.getresponse()
            assert reply.status == 200, reply.read()
            reply.read()

        figures["encounter"] = _seconds(lambda one: ask("encounter", encounter_id=one), chosen)
        figures["worklist"] = _seconds(lambda text: ask("worklist", find=text), ["", "42", "7", chosen[0]])
        figures["search"] = _seconds(
            lambda text: ask("search", encounter_id=chosen[0], text=text), ["sep", "428", "a b"]
        )
        server.shutdown()
    query = "SELECT * FROM suggestions WHERE encounter_id = '{}'"
    figures["plain_sql"] = _seconds(lambda one: medcode.sql(spark, lake, query.format(one)).collect(), chosen[:3])
    return figures


def _seconds(job: Callable[[str], object], inputs: list[str]) -> dict[str, float]:
    times = []
    for one in inputs:
        started = time.perf_counter()
        job(one)
        times.append(time.perf_counter() - started)
    return {"median": statistics.median(times), "slowest": max(times)}
