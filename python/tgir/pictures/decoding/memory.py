"""Bounds the memory that all the decoders of a process hold together."""

import ctypes
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

SHARED_BYTES, SPARE_BYTES = 1 << 30, 128 << 20


class Allowance:
    """A budget of bytes that threads reserve parts of, in the order in which they ask."""

    def __init__(self, total: int) -> None:
        self._total, self._taken = total, 0
        self._changed, self._queue = threading.Condition(), deque[object]()

    def has_room(self, wanted: int) -> bool:
        """Tell whether `wanted` bytes are free at this moment."""
        return self._taken + wanted <= self._total

    @contextmanager
    def taking(self, wanted: int) -> Iterator[None]:
        """Wait for `wanted` bytes, and hold them for the length of a `with` block.

        A request for more than the whole budget waits until it has the budget to itself.
        """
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


# The budgets are keyed by process id, so that a forked child starts with its own. Making the first
# pair on import keeps two threads from each making one.
_allowances = cache(lambda process: (Allowance(SHARED_BYTES), Allowance(SPARE_BYTES)))
_allowances(os.getpid())


def memory_for(wanted: int) -> AbstractContextManager[None]:
    """Return a context manager that waits for and holds `wanted` bytes of the decoders' budget.

    A small spare budget is tried first, so that a small picture need not queue behind large
    masters.
    """
    shared, spare = _allowances(os.getpid())
    return (spare if spare.has_room(wanted) else shared).taking(wanted)
