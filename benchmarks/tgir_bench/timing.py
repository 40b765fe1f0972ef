"""Timing that is fair to both sides."""

import statistics
import time
from collections.abc import Callable, Mapping

import tgir

Row = dict[str, str | float]
"""Text and whole numbers say what was measured. Floats are the measurements."""
Results = dict[str, list[Row]]

# A library's idle threads spin for a while after a call, and would slow whatever runs next.
SETTLE_SECONDS = 0.2
WARM_SECONDS = 0.1
LONG_MILLISECONDS = 200


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def interleaved(calls: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each call's median milliseconds. They take turns, and each turn starts with a warm-up.

    A long call is warmed up only once, and timed once a turn.
    """
    samples: dict[str, list[float]] = {name: [] for name in calls}
    is_long = {name: milliseconds(call) > LONG_MILLISECONDS for name, call in calls.items()}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(SETTLE_SECONDS)
            if is_long[name]:
                samples[name].append(milliseconds(call))
                continue
            warm_until = time.perf_counter() + WARM_SECONDS
            while time.perf_counter() < warm_until:
                call()
            samples[name] += [milliseconds(call) for _ in range(3)]
    return {name: statistics.median(times) for name, times in samples.items()}


def contest(
    work: str,
    ours: Callable[[], object],
    baselines: Mapping[str, Callable[[], object]],
    rounds: int,
    items: int = 1,
) -> list[Row]:
    """A row for each baseline, with the time for one of the `items` that a call does."""
    times = interleaved({"tgir": ours, **baselines}, rounds)
    return [versus(work, name, times["tgir"] / items, times[name] / items) for name in baselines]


def versus(work: str, baseline: str, ours: float, theirs: float) -> Row:
    measures = {"tgir_ms": ours, "baseline_ms": theirs, "ratio": theirs / ours}
    return {"work": work, "baseline": baseline, **measures}


def require_agreement(agrees: object, baseline: str, work: str) -> None:
    if not agrees:
        raise tgir.Error(f"tgir and {baseline} disagree on {work}. Report this fault.")
