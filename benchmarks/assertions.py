"""Negation on the NegEx kit (English) and NUBes (Spanish), beside medspaCy's ConText where it is installed.

    python -m benchmarks.assertions FOLDER

FOLDER holds `negex-kit.tsv.gz` and `nubes.tar.gz`. The cues were tuned on one half of each, and the other half shows
how they carry over. A sentence that the kit repeats is always in the same half.
"""

import csv
import gzip
import importlib.util
import json
import re
import sys
import tarfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from medcode_spark.text.assertions import Assertion
from medcode_spark.text.document import Document

Span = tuple[int, int]
Reader = Callable[[str, list[Span]], list[bool]]


class Case(NamedTuple):
    text: str
    mentions: list[Span]
    negated: list[bool]
    tuned_on: bool


def negex_kit(file: Path) -> Iterator[Case]:
    """The kit's concepts are in capitals. Where a sentence does not hold its concept, the whole sentence stands in."""
    with gzip.open(file, "rt", encoding="latin-1", newline="") as lines:
        for _, concept, sentence, status, *_ in list(csv.reader(lines, delimiter="\t"))[1:]:
            words = r"\s+".join(map(re.escape, concept.upper().split()))
            found = re.search(words, sentence) or re.search(words, sentence, re.IGNORECASE)
            span = found.span() if found else (0, len(sentence))
            yield Case(sentence, [span], [status == "Negated"], zlib.crc32(sentence.lower().encode()) % 2 == 0)


def nubes(file: Path) -> Iterator[Case]:
    """NUBes marks a finding only where it is denied or doubted, so each line is scored word by word."""
    with tarfile.open(file) as archive:
        files = {one.name: opened.read() for one in archive if (opened := archive.extractfile(one))}
    for name in sorted(name for name in files if name.endswith(".ann") and "/NUBes/" in name):
        text, denied = files[name.removesuffix(".ann") + ".txt"].decode(), _denied(files[name].decode())
        for line in re.finditer(r".+", text):
            words = list(re.finditer(r"[^\W\d]{5,}", line[0]))
            words = [word for word in words if denied.get(line.start() + word.start()) != "cue"]
            negated = [line.start() + word.start() in denied for word in words]
            yield Case(line[0], [word.span() for word in words], negated, zlib.crc32(name.encode()) % 2 == 0)


def _denied(annotations: str) -> dict[int, str]:
    """For each offset within a negation: whether it is in the cue or in the scope."""
    kinds, offsets, denied = {}, {}, dict[int, str]()
    rows = [line.split("\t") for line in annotations.splitlines()]
    for name, fields, *_ in (row for row in rows if row[0].startswith("T")):
        kinds[name], _, places = fields.partition(" ")
        offsets[name] = [at for place in places.split(";") for at in range(*map(int, place.split()))]
    for _, fields, *_ in (row for row in rows if row[0].startswith("R")):
        cue, scope = re.findall(r"T\d+", fields)
        if kinds[cue].startswith("Neg"):
            denied |= dict.fromkeys(offsets[scope], "scope")
    cues = (at for name in kinds if kinds[name].startswith("Neg") and "Marker" in kinds[name] for at in offsets[name])
    return denied | dict.fromkeys(cues, "cue")


def ours(text: str, mentions: list[Span]) -> list[bool]:
    document = Document(text)
    return [Assertion.NEGATED in document.assertion(*mention) for mention in mentions]


def context() -> Reader:
    """medspaCy's own tokenizer, sentence splitter and English ConText rules. It ships none for Spanish."""
    medspacy = importlib.import_module("medspacy")
    importlib.import_module("loguru").logger.remove()
    nlp = medspacy.load(medspacy_enable=["medspacy_tokenizer", "medspacy_pyrush"])
    component = nlp.add_pipe("medspacy_context")

    def read(text: str, mentions: list[Span]) -> list[bool]:
        with nlp.select_pipes(disable="medspacy_context"):
            document = nlp(text)
        spans = [document.char_span(*mention, label="FINDING", alignment_mode="expand") for mention in mentions]
        document.ents = importlib.import_module("spacy.util").filter_spans(spans)
        component(document)
        return [bool(span._.is_negated) for span in spans]

    return read


def measure(read: Reader, cases: list[Case]) -> dict[str, float]:
    read(cases[0].text, cases[0].mentions)
    started = time.process_time()
    answers = [read(case.text, case.mentions) for case in cases]
    figures: dict[str, float] = {
        "words a second": round(sum(len(case.text.split()) for case in cases) / (time.process_time() - started))
    }
    for part, halves in {"tuned half": {True}, "other half": {False}, "whole": {True, False}}.items():
        chosen = ((case, found) for case, found in zip(cases, answers, strict=True) if case.tuned_on in halves)
        pairs = [pair for case, found in chosen for pair in zip(case.negated, found, strict=True)]
        figures[f"F1, {part}"] = round(2 * pairs.count((True, True)) / sum(map(sum, pairs)), 3)
    return figures


def main(folder: Path) -> None:
    english = list(negex_kit(folder / "negex-kit.tsv.gz"))
    print("NegEx kit, Document:", json.dumps(measure(ours, english)))
    if importlib.util.find_spec("medspacy"):
        print("NegEx kit, ConText:", json.dumps(measure(context(), english)))
    spanish = [case for case in nubes(folder / "nubes.tar.gz") if case.mentions]
    print("NUBes, Document:", json.dumps(measure(ours, spanish)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
