"""Small tools for sharing work and its results between threads."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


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
