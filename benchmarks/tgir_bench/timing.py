"""Timing that is fair to both sides."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tgir

Row = dict[str, str | float]
"""One row of a table. Text and whole numbers say what was measured; floats are measurements."""
Results = dict[str, list[Row]]
"""A run's tables, by name."""

# A library's idle threads spin for a while after a call, and would slow whatever runs next.
SETTLE_SECONDS = 0.2
WARM_SECONDS = 0.1
LONG_MILLISECONDS = 200


def milliseconds(call: Callable[[], object]) -> float:
    """Call `call` once, and return the wall-clock time that it took."""
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def under_load(calls: Sequence[Callable[[], object]], clients: int) -> Row:
    """Make the calls from concurrent clients, and return latency percentiles and throughput.

    Each client is a thread that makes its next call when the last is answered.
    """
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        times = list(pool.map(milliseconds, calls))
    rate = len(calls) / (time.perf_counter() - start)
    p50, p95, p99 = np.percentile(times, (50, 95, 99)).tolist()
    return {"clients": clients, "p50_ms": p50, "p95_ms": p95, "p99_ms": p99, "queries_per_s": rate}


def interleaved(calls: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Time the calls in turns for `rounds` rounds, and return each one's median milliseconds.

    Taking turns spreads any change in the machine's load over all of them. In each turn a short
    call is warmed up and timed three times. A long call is warmed up only once, and timed once a
    turn.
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
    """Time tgir's call against each baseline, and return a row for each baseline.

    `work` names the task in the rows. Times are divided by `items`, the number of pictures or
    queries that one call handles.
    """
    times = interleaved({"tgir": ours, **baselines}, rounds)
    return [versus(work, name, times["tgir"] / items, times[name] / items) for name in baselines]


def versus(work: str, baseline: str, ours: float, theirs: float) -> Row:
    """Return a row with two times in milliseconds, and a ratio that is over 1 if tgir is faster."""
    measures = {"tgir_ms": ours, "baseline_ms": theirs, "ratio": theirs / ours}
    return {"work": work, "baseline": baseline, **measures}


def require_agreement(agrees: object, baseline: str, work: str) -> None:
    """Raise `tgir.Error` unless `agrees` is true, so that a wrong result is never timed."""
    if not agrees:
        raise tgir.Error(f"tgir and {baseline} disagree on {work}. Report this fault.")
