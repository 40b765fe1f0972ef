"""A pool of worker threads with a bounded queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import HTTPException, Request

from tgir.text.messages import Message

T = TypeVar("T")


def busy() -> HTTPException:
    """Return the 503 error with which a request is refused when its queue is full."""
    return HTTPException(
        503, Message("The server is busy. Try again shortly."), {"Retry-After": "1"}
    )


class BoundedExecutor:
    """A thread pool that runs `workers` tasks at once, while up to `queue` more wait in order.

    Only the event loop's thread may call its methods. `admitted` counts the tasks that it holds.
    """

    def __init__(self, workers: int, queue: int) -> None:
        self._capacity, self.admitted = workers + queue, 0
        self._free_workers = asyncio.Semaphore(workers)
        self._pool = ThreadPoolExecutor(workers, "tgir-worker")

    @property
    def is_idle(self) -> bool:
        """Whether no task is running or waiting."""
        return not self.admitted

    @property
    def has_free_worker(self) -> bool:
        """Whether another task would start at once."""
        return not self._free_workers.locked()

    async def run(self, task: Callable[[], T], request: Request | None = None) -> T:
        """Run a task on a worker thread when its turn comes, and return its result.

        Raises:
            HTTPException: 503 if the queue is full, or 408 if the client of `request` left while
                the task was waiting.
        """
        if self.admitted == self._capacity:
            raise busy()
        self.admitted += 1
        try:
            async with self._free_workers:
                if request and await request.is_disconnected():
                    raise HTTPException(408, "The request was given up.")
                return await asyncio.wrap_future(self._pool.submit(task))
        finally:
            self.admitted -= 1

    def close(self) -> None:
        """Let the threads end once they have finished the tasks that they are running."""
        self._pool.shutdown(wait=False, cancel_futures=True)
