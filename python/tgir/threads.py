"""Small tools for sharing work and its results between threads."""

import contextvars
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from tgir.settings import MOST_THREADS, current_settings, usable_cores

T = TypeVar("T")
Task = TypeVar("Task")

TASKS_AHEAD = 4
"""How many tasks are queued for each worker, so that one slow task does not idle the others."""


def once(make: Callable[[], T]) -> Callable[[], T]:
    """Return a function that calls `make` on first use, and from then on gives the same result.

    Threads that ask meanwhile wait for it. If `make` raises, the next call tries again.
    """
    cached, making = cache(make), threading.Lock()

    def result() -> T:
        with making:
            return cached()

    return result


class BackgroundPool(ThreadPoolExecutor):
    """Threads that work ahead of a caller, under the settings that it has applied.

    Leaving a `with` block cancels the tasks that have not begun, and does not wait for the others,
    so that Ctrl-C is not held up by a slow server or a large scan.
    """

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Run a function on one of the threads, in a copy of the caller's context."""
        return super().submit(contextvars.copy_context().run, fn, *args, **kwargs)

    def __exit__(self, *exception: object) -> None:
        self.shutdown(wait=False, cancel_futures=True)


@contextmanager
def on_each_core(
    work: Callable[[Task], T], tasks: Iterable[Task], thread_name: str, most: int = MOST_THREADS
) -> Iterator[Iterator[T]]:
    """Work through small tasks on all usable cores, and give the block their results in order.

    Each task keeps to one core, as sharing so little work would cost more than it saves. If at
    `most` so many may run at once, they share out the cores. Only a few results wait in memory.
    """
    workers = max(1, min(usable_cores(), most))
    own_share = replace(current_settings(), threads=usable_cores() // workers)

    def run(task: Task) -> T:
        with own_share.applied():
            return work(task)

    def results() -> Iterator[T]:
        pending = deque[Future[T]]()
        for task in tasks:
            pending.append(pool.submit(run, task))
            if len(pending) > TASKS_AHEAD * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    with BackgroundPool(workers, thread_name) as pool:
        yield results()
