"""The loop that both stages of BERT's tuning run."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from medcode_spark.errors import MedcodeError
from medcode_spark.progress import log

_SECONDS_BETWEEN_STEP_LINES = 60


@dataclass(frozen=True, kw_only=True)
class Plan:
    examples: int
    batch_size: int
    epochs: int
    max_steps: int | None

    @property
    def steps(self) -> int:
        planned = self.epochs * math.ceil(self.examples / self.batch_size)
        return min(planned, self.max_steps or planned)


def run_epochs(
    network: torch.nn.Module,
    loss_of: Callable[[np.ndarray], torch.Tensor],
    schedule: torch.optim.lr_scheduler.LRScheduler,
    plan: Plan,
    random: np.random.Generator,
) -> Iterator[float]:
    """Yields each epoch's mean loss. `loss_of` takes the numbers of a batch's examples."""
    step, last_line = 0, time.monotonic()
    while step < plan.steps:
        network.train()
        losses, order = [], random.permutation(plan.examples)
        for batch in np.split(order, range(plan.batch_size, plan.examples, plan.batch_size))[: plan.steps - step]:
            loss = loss_of(batch)
            if not loss.isfinite():
                raise MedcodeError("The loss is no longer a number. Lower the learning rate.")
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            schedule.optimizer.step()
            schedule.step()
            schedule.optimizer.zero_grad()
            losses.append(loss.item())
            step += 1
            if time.monotonic() - last_line > _SECONDS_BETWEEN_STEP_LINES:
                log.info("Step %d of %d", step, plan.steps)
                last_line = time.monotonic()
        network.eval()
        yield float(np.mean(losses))
