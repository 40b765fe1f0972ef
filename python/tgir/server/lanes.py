"""Decides which requests wait for which. All work that could block the event loop runs in a lane.

A lane is a bulkhead: it has its own threads and its own bounded queue, so a request waits only for
others of about its own cost. Work that reads a remote original runs in a copy of its lane that
belongs to that host, so a host that hangs holds up nothing but its own pictures.
"""

import enum
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

from fastapi import Request

import tgir
from tgir.server.executor import BoundedExecutor, busy
from tgir.server.settings import Settings

T = TypeVar("T")

# One page asks for many thumbnails at once, so the lanes of light work have long queues.
LIGHT_QUEUE = 512
MOST_DECODERS = 8
MOST_DUPLICATE_JOBS = 8
# Threads that fetch from a host mostly wait, so their number does not depend on the cores.
FETCHERS_PER_HOST = 4
# A host's lanes exist only while they have work. This bounds the threads that they can all hold.
MOST_REMOTE_LANES = 32


class Lane(enum.Enum):
    """The kinds of work, each of which has its own threads and queue."""

    LOOKUP = enum.auto()
    """Reads one record, or one file from the cache."""
    BROWSING = enum.auto()
    """Pages through records, or counts their values."""
    DISK = enum.auto()
    """Checks that a local original is unchanged. A network disk may hang on that."""
    HEALTH = enum.auto()
    """Samples the originals' disks, and reports one that hangs."""
    QUICK_SEARCH = enum.auto()
    """Ranks once, by words or by a stored descriptor."""
    PICTURE_SEARCH = enum.auto()
    """Runs the networks on an upload, or compares a few pictures by their stored descriptors."""
    REGION_SEARCH = enum.auto()
    """Decodes a record's original, which may be large or on a slow disk, and runs the networks."""
    BULK = enum.auto()
    """Ranks for many examples, or returns very many records."""
    COUNTING = enum.auto()
    """Counts all the matches of a search, which a page asks for beside its first hits."""
    THUMBNAIL = enum.auto()
    """Makes a thumbnail from a small original."""
    MASTER = enum.auto()
    """Makes a thumbnail from a large original."""
    TILING = enum.auto()
    """Cuts a master into tiles, with all of it in memory."""
    DUPLICATES = enum.auto()
    """Compares all pictures with each other."""


class Lanes:
    """A server's worker threads, with a pool for each `Lane`.

    Only the event loop's thread may call its methods.
    """

    def __init__(self, settings: Settings, cores: int) -> None:
        decoders = min(cores, MOST_DECODERS)
        # For each lane: how many tasks run at once, and how many more may wait.
        self._sizes = {
            Lane.LOOKUP: (8, LIGHT_QUEUE),
            Lane.BROWSING: (4, LIGHT_QUEUE),
            Lane.DISK: (8, LIGHT_QUEUE),
            Lane.HEALTH: (4, 32),
            Lane.QUICK_SEARCH: (settings.workers, settings.queue),
            Lane.PICTURE_SEARCH: (settings.workers, settings.queue),
            Lane.REGION_SEARCH: (settings.workers, settings.queue),
            Lane.BULK: (max(1, settings.workers // 2), settings.queue),
            Lane.COUNTING: (max(1, settings.workers // 2), settings.queue),
            Lane.THUMBNAIL: (decoders, LIGHT_QUEUE),
            Lane.MASTER: (decoders, LIGHT_QUEUE),
            Lane.TILING: (1, 8),
            Lane.DUPLICATES: (1, MOST_DUPLICATE_JOBS),
        }
        self._local = {lane: BoundedExecutor(*size) for lane, size in self._sizes.items()}
        self._remote: dict[tuple[Lane, str], BoundedExecutor] = {}

    async def run(
        self,
        lane: Lane,
        task: Callable[[], T],
        *,
        reading: tgir.StoredRecord | None = None,
        request: Request | None = None,
    ) -> T:
        """Run a task when its turn comes, or answer 503 if its queue is full.

        Args:
            lane: The kind of work that the task does.
            task: What to call, on a worker thread.
            reading: The record whose original the task reads, if it reads one.
            request: If its client has left by the time that the turn comes, the task is skipped.
        """
        if not (reading and reading.source.is_remote):
            return await self._local[lane].run(task, request)
        key = lane, _host_of(reading)
        if key not in self._remote:
            if len(self._remote) >= MOST_REMOTE_LANES:
                raise busy()
            workers, queue = self._sizes[lane]
            is_fetching = lane in (Lane.THUMBNAIL, Lane.MASTER)
            self._remote[key] = BoundedExecutor(
                FETCHERS_PER_HOST if is_fetching else workers, queue
            )
        executor = self._remote[key]
        try:
            return await executor.run(task, request)
        finally:
            if executor.is_idle:
                self._remote.pop(key).close()

    def tasks_in(self, lane: Lane) -> int:
        """Count the tasks that run or wait in a lane, and in its copies for remote hosts."""
        remote = (executor for (own, _), executor in self._remote.items() if own is lane)
        return sum(executor.admitted for executor in (self._local[lane], *remote))

    def has_free_worker(self, lane: Lane, reading: tgir.StoredRecord) -> bool:
        """Tell whether a task in `lane` that reads this record's original would start at once."""
        if not reading.source.is_remote:
            return self._local[lane].has_free_worker
        executor = self._remote.get((lane, _host_of(reading)))
        return executor is None or executor.has_free_worker

    def close(self) -> None:
        """Let all threads end once they have finished the tasks that they are running."""
        for executor in (*self._local.values(), *self._remote.values()):
            executor.close()


def _host_of(record: tgir.StoredRecord) -> str:
    """Name the image server or the bucket that holds a remote original."""
    return urlsplit(str(record.source)).netloc
