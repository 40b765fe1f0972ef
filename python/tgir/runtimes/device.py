"""Where a batch is worked on, and how arrays get there and back."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, cached_property
from typing import TypeVar

import numpy as np

from tgir.arrays import Array, DeviceArray
from tgir.forks import guarded
from tgir.settings import current_settings, usable_cores
from tgir.stopwatch import Stopwatch

LONGEST_OTHER_AXIS = 32
"""The limit on a graph's dynamic axes besides the batch, such as the phrases for one picture."""

T = TypeVar("T")
Wait = Callable[[], T]
"""A function that waits for work that has been started, and returns its result."""
Fetch = Callable[[], dict[str, Array]]
"""A function that waits for a job, and returns its results on the host."""


class Job(ABC):
    """The work on one batch. On a GPU it is only queued, in the order of the calls."""

    @abstractmethod
    def upload(self, array: Array) -> DeviceArray:
        """Return a host array as an array on the device."""
        ...

    @abstractmethod
    def stack(self, rows: Sequence[Array]) -> DeviceArray:
        """Stack arrays that `Device.staged` returned into one batch on the device."""

    @abstractmethod
    def timing(self, stage: str) -> AbstractContextManager[None]:
        """Return a context manager that adds the device's time for its block to `stage`."""

    @abstractmethod
    def finish(self, results: Mapping[str, DeviceArray]) -> Fetch:
        """End the job, and return a function that waits for `results` and brings them to the host.

        Call this last, outside any `timing`: only work that was queued before it is waited for.
        """


class Device(ABC):
    """A processor that networks run on: the size of its batches, and how arrays reach it."""

    batch_size: int
    """The most pictures to send through a network at once."""
    pixels_per_batch: int
    """The most pixels to send through a network at once, over all the pictures of a batch."""
    batches_ahead: int
    """How many batches to leave running while the next one is gathered."""

    @classmethod
    def batch_of(cls, side: int) -> int:
        """Return how many square pictures of `side` pixels to send through a network at once."""
        return min(cls.batch_size, cls.room_for(side))

    @classmethod
    def room_for(cls, side: int) -> int:
        """Return how many squares of `side` pixels fit in `pixels_per_batch`, and at least 1."""
        return max(1, cls.pixels_per_batch // side**2)

    @cached_property
    def beside(self) -> "Device":
        """The same hardware with queues of its own, for short work that must not wait its turn."""
        return self

    def share_out(self, count: int, side: int, start: Callable[[slice], Wait[T]]) -> list[Wait[T]]:
        """Split a batch into the shares that suit this device, and start work on each.

        Args:
            count: The number of pictures in the batch.
            side: Their side in pixels.
            start: Starts work on a slice of the batch, and returns a function that waits for it.

        Returns:
            A function for each share, in order, that waits for the share's result. By default the
            whole batch is one share.
        """
        return [start(slice(count))]

    @abstractmethod
    def staged(self, array: Array) -> Array:
        """Return the array in the host memory that this device reads fastest, from any thread."""

    @abstractmethod
    def job(self, doing: str, stopwatch: Stopwatch | None = None) -> AbstractContextManager[Job]:
        """Return a context manager that opens a job for one batch.

        Args:
            doing: The task, for error messages, as in "... while describing pictures".
            stopwatch: Receives the times that `Job.timing` measures.
        """

    def free_unused_memory(self) -> None:  # noqa: B027
        """Release any memory that is kept only for reuse."""


class Cpu(Device):
    """The CPU as a device, on which work is done at once and arrays need no copying.

    Threads that share a picture wait for each other, so with enough pictures each core gets its
    own.
    """

    batch_size = 64
    pixels_per_batch = 1 << 22  # VGG16 needs half a kilobyte for each pixel.
    batches_ahead = 1

    @classmethod
    def batch_of(cls, side: int) -> int:
        """Return how many pictures of `side` pixels to work on at once: at most one a core."""
        return min(usable_cores(), super().batch_of(side))

    def share_out(self, count: int, side: int, start: Callable[[slice], Wait[T]]) -> list[Wait[T]]:
        """Make each picture a share, and run the shares in parallel if they fill every worker.

        A smaller batch is started one picture at a time, and each picture uses all the cores.
        """
        shares, workers = [slice(at, at + 1) for at in range(count)], self.batch_of(side)
        if count < workers or workers == 1:
            return list(map(start, shares))
        settings = replace(current_settings(), threads=usable_cores() // workers)

        def work(share: slice) -> T:
            with guarded(), settings.applied():
                return start(share)()

        return [_workers(os.getpid(), workers).submit(work, share).result for share in shares]

    def staged(self, array: Array) -> Array:
        """Return the array itself, as the CPU reads any memory equally fast."""
        return array

    def job(self, doing: str, stopwatch: Stopwatch | None = None) -> AbstractContextManager[Job]:
        """Return a context manager for a job that does its work as it is called."""
        return nullcontext(_CpuJob(stopwatch or Stopwatch()))


@cache
def _workers(process: int, count: int) -> ThreadPoolExecutor:
    """Return a shared pool of `count` threads.

    The process id is part of the cache's key, as a forked child has none of its parent's threads.
    """
    return ThreadPoolExecutor(count, "tgir-describe")


class _CpuJob(Job):
    def __init__(self, stopwatch: Stopwatch) -> None:
        self._stopwatch = stopwatch

    def upload(self, array: Array) -> Array:
        return array

    def stack(self, rows: Sequence[Array]) -> Array:
        return np.stack(rows)

    def timing(self, stage: str) -> AbstractContextManager[None]:
        return self._stopwatch.timing(stage)

    def finish(self, results: Mapping[str, Array]) -> Fetch:
        return lambda: dict(results)
