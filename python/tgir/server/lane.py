"""A few worker threads, and a bounded queue for them."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from fastapi import HTTPException, Request

T = TypeVar("T")


class Lane:
    """For the event loop's thread alone."""

    def __init__(self, workers: int, queue: int) -> None:
        self._room, self._turns = workers + queue, asyncio.Semaphore(workers)
        self._pool = ThreadPoolExecutor(workers, "tgir-worker")

    @contextmanager
    def place(self) -> Iterator[None]:
        """Taken before an upload is read, so that the queue bounds memory too."""
        if not self._room:
            raise HTTPException(503, "The server is busy. Try again shortly.", {"Retry-After": "1"})
        self._room -= 1
        try:
            yield
        finally:
            self._room += 1

    async def work(self, task: Callable[[], T], asker: Request | None = None) -> T:
        """For one who holds a place. Nothing is done for an asker who has left the queue."""
        async with self._turns:
            if asker and await asker.is_disconnected():
                raise HTTPException(408, "The request was given up.")
            return await asyncio.wrap_future(self._pool.submit(task))

    async def run(self, task: Callable[[], T], asker: Request | None = None) -> T:
        with self.place():
            return await self.work(task, asker)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
