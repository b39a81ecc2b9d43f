"""One thread: the fast path against the literal equations and against CAML."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks import paper_size
from benchmarks.chart import draw_chart
from benchmarks.reference import caml_logits, literal_logits
from benchmarks.timing import one_thread, race
from medcode_spark.coders.model import Model
from medcode_spark.coders.mvc.fast import sigmoid
from medcode_spark.records import Encounter, Note
from medcode_spark.text.vocabulary import FIRST_WORD

_SLOW_DOCUMENTS, _BATCH, _BATCHES = 4, 128, 2


def run(work: Path) -> dict[str, object]:
    folder = paper_size.save(work)
    model = Model.load(folder, bulk=True)
    with one_thread(), torch.no_grad():
        limits = _limits()
        results = {f"{length} tokens": _compare(model, length, limits) for length in (1500, 4500)}
    draw_chart(results, Path("build/scoring.svg"))
    (work / "note.txt").write_text(encounters_of(model, paper_size.token_ids(1, 1500))[0].notes[0].text)
    command = [Path(sys.executable).with_name("medcode"), "suggest", folder.uri, work / "note.txt"]
    for _ in range(2):  # the first run may compile the kernels
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
    return results | {"limits": limits, "cold_suggest_seconds": time.perf_counter() - started}


def encounters_of(model: Model, documents: np.ndarray) -> list[Encounter]:
    words = np.array(model.coder.vocabulary.words, object)
    return [Encounter("", (Note("note", " ".join(words[ids - FIRST_WORD])),)) for ids in documents]


def _compare(model: Model, length: int, limits: dict[str, float]) -> dict[str, float]:
    weights, network = paper_size.weights(), model.coder.network
    documents = paper_size.token_ids(_BATCH * _BATCHES, length)
    few, encounters = torch.tensor(documents[:_SLOW_DOCUMENTS]).long(), encounters_of(model, documents)
    caml = [
        weights["embedding"],
        torch.randn(50, paper_size.DIMENSIONS, 10) * 0.03,
        *torch.randn(2, paper_size.CODES, 50) * 0.1,
    ]

    def literal() -> np.ndarray:
        return torch.stack([literal_logits(weights, ids, paper_size.LONGEST).sigmoid() for ids in few]).numpy()

    def fast() -> np.ndarray:
        return np.vstack([sigmoid(network.logits(batch)[0]) for batch in np.split(documents, _BATCHES)])

    ms = race(
        {
            "literal_ms": (literal, len(few)),
            "caml_ms": (lambda: [caml_logits(*caml, ids).sigmoid() for ids in few], len(few)),
            "scoring_ms": (fast, len(documents)),
            "text_to_evidence_ms": (lambda: model.suggest(encounters), len(documents)),
        }
    )
    ms |= _least_times(documents, limits)
    return ms | {
        "scoring_vs_literal": ms["literal_ms"] / ms["scoring_ms"],
        "scoring_vs_caml": ms["caml_ms"] / ms["scoring_ms"],
        "text_to_evidence_vs_caml": ms["caml_ms"] / ms["text_to_evidence_ms"],
        "largest_score_difference": float(np.abs(fast()[: len(few)] - literal()).max()),
        "codes_kept": float(np.mean([len(found) for found in model.suggest(encounters)])),
    }


def _least_times(documents: np.ndarray, limits: dict[str, float]) -> dict[str, float]:
    """What scoring a document would take if only its products, or only its reads from main memory, cost time."""
    filters = paper_size.SETTINGS.filters
    triangle, table_row = filters * (filters + 1) // 2, sum(paper_size.SETTINGS.kernel_sizes) * filters
    operations = 2 * triangle * (documents.shape[1] + paper_size.CODES)
    words = np.mean([len(np.unique(ids)) for ids in documents])
    floats = words * table_row + triangle * paper_size.CODES / _BATCH
    return {
        "gemm_limit_ms": operations / limits["gemm_gflops"] / 1e6,
        "memory_limit_ms": float(4 * floats / limits["memory_gb_per_second"] / 1e6),
    }


def _limits() -> dict[str, float]:
    """What one core can do, through the same BLAS and from memory that no cache holds."""
    square, large = np.ones((2048, 2048), np.float32), np.ones(1 << 27, np.int32)
    ms = race({"gemm": (lambda: square @ square, 1), "read": (large.max, 1)})
    return {"gemm_gflops": 2 * 2048**3 / ms["gemm"] / 1e6, "memory_gb_per_second": large.nbytes / ms["read"] / 1e6}
