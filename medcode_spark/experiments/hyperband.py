"""Hyperband through Optuna, over a record of trials that can be saved after any step and replayed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import optuna
from optuna.trial import TrialState

_ETA = 3
Space = Mapping[str, Sequence[Any]]


@dataclass
class Trial:
    number: int
    choices: dict[str, Any]
    scores: list[float] = field(default_factory=list)
    """At each rung that it reached."""
    state: str = "running"
    run_id: str | None = None


def rungs(epochs: int) -> list[int]:
    """1, 3, 9 and 27 for 27."""
    return [*(_ETA**power for power in range(epochs.bit_length()) if _ETA**power < epochs), epochs]


def search(
    trials: list[Trial], space: Space, train_to: Callable[[Trial, int], float], *, count: int, epochs: int, seed: int
) -> Iterator[Trial]:
    """Adds to `trials` until there are `count`, and yields one whenever it has changed.

    `train_to` trains a trial on to an epoch and gives its score. It is not called for a rung that has its score.
    """
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    pruner = optuna.pruners.HyperbandPruner(1, epochs, _ETA)
    # Optuna assigns trials to brackets by the study's name.
    study = optuna.create_study(study_name=f"seed-{seed}", direction="maximize", pruner=pruner)
    optuna.logging.set_verbosity(verbosity)
    distributions = {key: optuna.distributions.CategoricalDistribution(values) for key, values in space.items()}
    for number in range(count):
        study.sampler = optuna.samplers.RandomSampler((seed + number) % 2**32)
        asked = study.ask(distributions)
        if number == len(trials):
            trials.append(Trial(number, asked.params))
        trial, state = trials[number], TrialState.COMPLETE
        for rung, epoch in enumerate(rungs(epochs)):
            if rung == len(trial.scores):
                if trial.state != "running":
                    state = TrialState.PRUNED
                    break
                yield trial
                trial.scores.append(train_to(trial, epoch))
            asked.report(trial.scores[rung], epoch)
            if epoch < epochs and asked.should_prune():
                state = TrialState.PRUNED
                break
        study.tell(asked, trial.scores[-1] if state == TrialState.COMPLETE else None, state)
        if trial.state == "running":
            trial.state = state.name.lower()
            yield trial
