"""Small tools for sharing work and its results between threads."""

import contextvars
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from tgir.settings import current_settings, usable_cores
from tgir.thread_pools import limit_blas_and_openmp

T = TypeVar("T")
Task = TypeVar("Task")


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
    work: Callable[[Task], T], tasks: Iterable[Task], thread_name: str
) -> Iterator[Iterator[T]]:
    """Work through small tasks on all usable cores, and give the block their results in order.

    Each task keeps to one core, as sharing so little work would cost more than it saves.
    """
    on_one_core = replace(current_settings(), threads=1)

    def run(task: Task) -> T:
        with on_one_core.applied(), limit_blas_and_openmp("numpy", 1):
            return work(task)

    with BackgroundPool(usable_cores(), thread_name) as pool:
        yield pool.map(run, tasks)
