import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits


@contextmanager
def one_thread() -> Iterator[None]:
    earlier = torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield
    torch.set_num_threads(earlier)


def race(entrants: Mapping[str, tuple[Callable[[], object], int]], rounds: int = 5) -> dict[str, float]:
    """Median milliseconds an item, for entrants of (work, items). Taking turns spreads any noise evenly."""
    times: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(rounds + 1):
        for name, (work, items) in entrants.items():
            started = time.perf_counter()
            work()
            times[name].append((time.perf_counter() - started) * 1000 / items)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}
