"""The one training loop, for a single process and for every cluster engine."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import torch

from medcode_spark.errors import MedcodeError
from medcode_spark.evaluation.metrics import MetricAccumulator
from medcode_spark.training.batches import epoch_batches
from medcode_spark.training.checkpoint import Checkpoint
from medcode_spark.training.engine import Engine
from medcode_spark.training.job import Progress, TrainingJob
from medcode_spark.training.learner import Learner
from medcode_spark.training.shards import Example

_DEV_BATCH_EXAMPLES, _DEV_BATCH_TOKENS = 16, 16_000


def fit(job: TrainingJob, engine: Engine, report: Callable[[Progress], None] = lambda _: None) -> None:
    """Trains until held-out micro-F1 stops rising. All ranks see the same sums, so they stop together."""
    settings, learner = job.settings, job.learner(engine)
    progress, best = Progress(), {}
    if job.checkpoint.exists():
        saved = Checkpoint.read(job.checkpoint)
        learner.restore(saved.groups)
        progress, best = saved.progress, saved.groups.get("best", {})
        progress.finished = progress.finished and progress.is_over(settings)  # the limits may have been raised
        del saved
    steps_an_epoch = math.ceil(max(shard.rows for shard in job.train) / settings.batch_size)

    def save() -> None:
        if engine.rank == 0:
            Checkpoint(progress, {**learner.state(), "best": best}).write(job.checkpoint)

    while not progress.finished:
        seed = settings.seed * 100_003 + progress.epoch
        batches = epoch_batches(
            engine.read(job.train[engine.rank].files, seed),
            steps=steps_an_epoch,
            batch_size=settings.batch_size,
            segment=settings.segment_tokens,
            seed=seed,
            rank=engine.rank,
        )
        clock = time.perf_counter()
        for batch in islice(batches, progress.batch, None):
            loss, earlier, clock = learner.step(batch, progress.step), clock, time.perf_counter()
            added = (loss, len(batch), sum(len(example.tokens) for example in batch), clock - earlier)
            progress.sums = [total + value for total, value in zip(progress.sums, added, strict=True)]
            progress.batch += 1
            progress.step += 1
            if progress.step == settings.max_steps:
                break
            if progress.step % settings.checkpoint_steps == 0:
                save()
            report(progress)
        if _end_epoch(job, engine, learner, progress):
            best = learner.weights()
        save()
        report(progress)


def _end_epoch(job: TrainingJob, engine: Engine, learner: Learner, progress: Progress) -> bool:
    """Scores the held-out encounters and moves `progress` on. True if this epoch is the best so far."""

    def over_all_ranks(values: object) -> torch.Tensor:
        return engine.sum(torch.tensor(values, dtype=torch.float64, device=engine.device)).cpu()

    loss, examples, tokens, seconds = over_all_ranks(progress.sums).tolist()
    if not math.isfinite(loss):
        raise MedcodeError("Training diverged: the loss is not a number. Lower learning_rate.")
    accumulator = MetricAccumulator(job.codes)
    for batch in _dev_batches(engine.read(job.dev[engine.rank].files, None)):
        accumulator.add(learner.scores(batch), [example.labels for example in batch])
    accumulator.totals[:] = over_all_ranks(accumulator.totals).numpy()
    threshold, metrics = accumulator.held_out()
    speed = tokens / seconds * engine.size
    progress.history.append({"loss": loss / examples, "tokens_per_second": speed, "threshold": threshold, **metrics})
    improved = progress.best_epoch < 0 or metrics["dev_micro_f1"] > progress.best["dev_micro_f1"]
    if improved:
        progress.best_epoch = progress.epoch
    progress.epoch += 1
    progress.batch, progress.sums = 0, Progress().sums
    progress.finished = progress.is_over(job.settings)
    return improved


def _dev_batches(row_groups: Iterable[list[Example]]) -> Iterator[list[Example]]:
    for group in row_groups:
        batch: list[Example] = []
        for example in group:
            batch.append(example)
            if len(batch) == _DEV_BATCH_EXAMPLES or sum(len(kept.tokens) for kept in batch) >= _DEV_BATCH_TOKENS:
                yield batch
                batch = []
        if batch:
            yield batch
