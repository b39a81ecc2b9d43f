"""One thread: a training step at batch 4 against the literal equations."""

from itertools import count
from pathlib import Path

import torch

from benchmarks import paper_size
from benchmarks.reference import literal_loss
from benchmarks.timing import one_thread, race
from medcode_spark.training.engine import Engine

_BATCH, _STEPS = 4, 6


def run(work: Path) -> dict[str, object]:
    with one_thread():
        return {f"{length} tokens": _compare(work / str(length), length) for length in (1500, 4500)}


def _compare(work: Path, length: int) -> dict[str, float]:
    job = paper_size.training_job(work, ranks=1, steps=1)
    learner, numbers = job.learner(Engine(torch.device("cpu"))), count()
    batches = [paper_size.examples(_BATCH, length, seed) for seed in range(_STEPS)]
    weights = {name: tensor.clone().requires_grad_() for name, tensor in paper_size.weights().items()}
    optimizer, titles = torch.optim.Adam(weights.values()), torch.tensor(job.learner.keywords["titles"]).long()

    def literal() -> None:
        optimizer.zero_grad()
        losses = []
        for tokens, labels in batches[0]:
            gold = torch.zeros(paper_size.CODES).index_fill(0, torch.tensor(labels).long(), 1)
            options = {"longest": paper_size.LONGEST, "strength": paper_size.SETTINGS.description_weight}
            losses.append(literal_loss(weights, torch.tensor(tokens).long(), gold, titles, **options))
        torch.stack(losses).mean().backward()
        optimizer.step()

    ms = race(
        {
            "literal_step_ms": (literal, 1),
            "step_ms": (lambda: [learner.step(batch, next(numbers)) for batch in batches], _STEPS),
        },
        rounds=3,
    )
    return ms | {"step_vs_literal": ms["literal_step_ms"] / ms["step_ms"]}
