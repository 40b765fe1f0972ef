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
"""Of a graph's dynamic axes besides the batch, such as the phrases for one picture."""

T = TypeVar("T")
Wait = Callable[[], T]
Fetch = Callable[[], dict[str, Array]]
"""Waits for a job, and returns its results on the host."""


class Job(ABC):
    """The work on one batch. On a GPU it is only queued, in the order of the calls."""

    @abstractmethod
    def upload(self, array: Array) -> DeviceArray: ...

    @abstractmethod
    def stack(self, rows: Sequence[Array]) -> DeviceArray:
        """One batch from arrays that `Device.staged` gave."""

    @abstractmethod
    def timing(self, stage: str) -> AbstractContextManager[None]:
        """Counts the device's time for the work inside."""

    @abstractmethod
    def finish(self, results: Mapping[str, DeviceArray]) -> Fetch:
        """The job's last call, outside any `timing`: only what is queued before is waited for."""


class Device(ABC):
    batch_size: int
    """The most pictures to send through a network at once."""
    pixels_per_batch: int
    batches_ahead: int
    """How many batches to leave running while the next one is gathered."""

    @classmethod
    def batch_of(cls, side: int) -> int:
        """How many pictures of this size to send at once."""
        return min(cls.batch_size, cls.room_for(side))

    @classmethod
    def room_for(cls, side: int) -> int:
        return max(1, cls.pixels_per_batch // side**2)

    @cached_property
    def beside(self) -> "Device":
        """The same hardware with queues of its own, for short work that must not wait its turn."""
        return self

    def share_out(self, count: int, side: int, start: Callable[[slice], Wait[T]]) -> list[Wait[T]]:
        """Starts work on a batch of pictures of this size, in the shares that suit the device."""
        return [start(slice(count))]

    @abstractmethod
    def staged(self, array: Array) -> Array:
        """The array in the host memory that the device reads fastest. Any thread may call it."""

    @abstractmethod
    def job(self, doing: str, stopwatch: Stopwatch | None = None) -> AbstractContextManager[Job]:
        """`doing` goes into its errors, as in "... while describing pictures"."""

    def free_unused_memory(self) -> None:  # noqa: B027
        """Gives back what is kept only for reuse."""


class Cpu(Device):
    """Threads that share a picture wait for each other, so with enough, each core gets its own."""

    batch_size = 64
    pixels_per_batch = 1 << 22  # VGG16 needs half a kilobyte for each
    batches_ahead = 1

    @classmethod
    def batch_of(cls, side: int) -> int:
        return min(usable_cores(), super().batch_of(side))

    def share_out(self, count: int, side: int, start: Callable[[slice], Wait[T]]) -> list[Wait[T]]:
        shares, workers = [slice(at, at + 1) for at in range(count)], self.batch_of(side)
        if count < workers or workers == 1:
            return list(map(start, shares))
        settings = replace(current_settings(), threads=usable_cores() // workers)

        def work(share: slice) -> T:
            with guarded(), settings.applied():
                return start(share)()

        return [_workers(os.getpid(), workers).submit(work, share).result for share in shares]

    def staged(self, array: Array) -> Array:
        return array

    def job(self, doing: str, stopwatch: Stopwatch | None = None) -> AbstractContextManager[Job]:
        return nullcontext(_CpuJob(stopwatch or Stopwatch()))


@cache
def _workers(process: int, count: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads."""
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
