"""A GPU against one thread of its host: a training step, and text to evidence."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

import numpy as np
import torch

from benchmarks import paper_size
from benchmarks.scoring import encounters_of
from benchmarks.timing import one_thread, race
from medcode_spark.coders.model import Model
from medcode_spark.training.engine import Engine

_STEPS, _ROUNDS, _ENCOUNTERS = 6, 3, 128


def run(work: Path) -> dict[str, object]:
    folder = paper_size.save(work / "model")
    models = {"cpu": Model.load(folder, bulk=True), "gpu": Model.load(folder, device="cuda")}
    figures: dict[str, object] = {"gpu": torch.cuda.get_device_name()}
    with one_thread():
        for length in (1500, 4500):
            figures[f"coding, {length} tokens"] = _coding(models, length)
            for size in (4, 32):
                figures[f"a step of {size}, {length} tokens"] = _step(work / f"{size}-{length}", size, length)
    return figures


def _coding(models: dict[str, Model], length: int) -> dict[str, float]:
    encounters = encounters_of(models["cpu"], paper_size.token_ids(_ENCOUNTERS, length))
    ms = race({f"{name}_ms": (lambda m=model: m.suggest(encounters), _ENCOUNTERS) for name, model in models.items()})
    on_cpu, on_gpu = ([found[0].score for found in model.suggest(encounters)] for model in models.values())
    difference = float(np.abs(np.subtract(on_cpu, on_gpu)).max())
    return ms | {"gpu_vs_cpu": ms["cpu_ms"] / ms["gpu_ms"], "largest_top_score_difference": difference}


def _step(work: Path, size: int, length: int) -> dict[str, float]:
    job, numbers = paper_size.training_job(work, ranks=1, steps=1), count()
    # No batch comes twice, as in training: the card's libraries plan anew for each shape.
    lengths = np.random.default_rng(0).integers(length * 3 // 4, length * 5 // 4, (_ROUNDS + 1) * _STEPS)
    batches = [paper_size.examples(size, tokens, seed) for seed, tokens in enumerate(lengths)]

    def steps_on(device: str) -> Callable[[], object]:
        learner, unseen = job.learner(Engine(torch.device(device))), iter(batches)
        return lambda: [learner.step(next(unseen), next(numbers)) for _ in range(_STEPS)]

    ms = race({"cpu_ms": (steps_on("cpu"), _STEPS), "gpu_ms": (steps_on("cuda"), _STEPS)}, rounds=_ROUNDS)
    return ms | {"gpu_vs_cpu": ms["cpu_ms"] / ms["gpu_ms"]}
