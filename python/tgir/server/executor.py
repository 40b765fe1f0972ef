"""A few worker threads, and a bounded queue for them."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import HTTPException, Request

T = TypeVar("T")


def busy() -> HTTPException:
    """The refusal for a queue that is full."""
    return HTTPException(503, "The server is busy. Try again shortly.", {"Retry-After": "1"})


class BoundedExecutor:
    """For the event loop's thread alone."""

    def __init__(self, workers: int, queue: int) -> None:
        self._room, self._turns = workers + queue, asyncio.Semaphore(workers)
        self._pool = ThreadPoolExecutor(workers, "tgir-worker")

    async def run(self, task: Callable[[], T], asker: Request | None = None) -> T:
        """Nothing is done for an asker who has left the queue."""
        if not self._room:
            raise busy()
        self._room -= 1
        try:
            async with self._turns:
                if asker and await asker.is_disconnected():
                    raise HTTPException(408, "The request was given up.")
                return await asyncio.wrap_future(self._pool.submit(task))
        finally:
            self._room += 1

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
