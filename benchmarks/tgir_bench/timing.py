"""Timing that is fair to both sides."""

import statistics
import time
from collections.abc import Callable, Mapping

Row = dict[str, str | float]

# A library's idle threads spin for a while after a call, and would slow whatever runs next.
SETTLE_SECONDS = 0.2
WARM_SECONDS = 0.1


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def interleaved(calls: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each call's median milliseconds. They take turns, and each turn starts with a warm-up."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(SETTLE_SECONDS)
            warm_until = time.perf_counter() + WARM_SECONDS
            while time.perf_counter() < warm_until:
                call()
            samples[name] += [milliseconds(call) for _ in range(3)]
    return {name: statistics.median(times) for name, times in samples.items()}
