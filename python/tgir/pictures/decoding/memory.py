"""How much memory all decoders may hold together."""

import ctypes
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

SHARED_BYTES, SPARE_BYTES = 1 << 30, 128 << 20


class Allowance:
    """First come, first served. Whoever needs more than there is runs alone."""

    def __init__(self, total: int) -> None:
        self._total, self._taken = total, 0
        self._changed, self._queue = threading.Condition(), deque[object]()

    def has_room(self, wanted: int) -> bool:
        return self._taken + wanted <= self._total

    @contextmanager
    def taking(self, wanted: int) -> Iterator[None]:
        share, ticket = min(wanted, self._total), object()
        with self._changed:
            self._queue.append(ticket)
            try:
                self._changed.wait_for(lambda: self._queue[0] is ticket and self.has_room(share))
                self._taken += share
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
        try:
            yield
        finally:
            # glibc would keep what each thread has freed for that thread alone.
            if wanted > SPARE_BYTES and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
                libc.malloc_trim(0)
            with self._changed:
                self._taken -= share
                self._changed.notify_all()


_allowances = cache(lambda process: (Allowance(SHARED_BYTES), Allowance(SPARE_BYTES)))
_allowances(os.getpid())


def memory_for(wanted: int) -> AbstractContextManager[None]:
    """The spare lets a small picture pass a queue of masters."""
    shared, spare = _allowances(os.getpid())
    return (spare if spare.has_room(wanted) else shared).taking(wanted)
