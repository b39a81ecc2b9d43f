"""A GPU against one thread of its host: a training step, and text to evidence."""

from itertools import count
from pathlib import Path

import numpy as np
import torch

from benchmarks import paper_size
from benchmarks.scoring import encounters_of
from benchmarks.timing import one_thread, race
from medcode_spark.coders.model import Model
from medcode_spark.training.engine import Engine
from medcode_spark.training.learner import Learner

_STEPS, _ENCOUNTERS = 6, 128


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
    on_cpu, on_gpu = (Learner(job, Engine(torch.device(device))) for device in ("cpu", "cuda"))

    def steps(learner: Learner, how_many: int) -> tuple:
        # No batch comes twice, as in training: the card's libraries plan anew for each shape.
        lengths = np.random.default_rng(0).integers(length * 3 // 4, length * 5 // 4, 4 * how_many)
        batches = iter([paper_size.examples(size, tokens, seed) for seed, tokens in enumerate(lengths)])
        return lambda: [learner.step(next(batches), next(numbers)) for _ in range(how_many)], how_many

    ms = race({"cpu_ms": steps(on_cpu, _STEPS), "gpu_ms": steps(on_gpu, _STEPS)}, rounds=3)
    return ms | {"gpu_vs_cpu": ms["cpu_ms"] / ms["gpu_ms"]}
