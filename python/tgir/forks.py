"""Keeps tgir from hanging in a forked child, which inherits locks but not their threads."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tgir.errors import Error

_calls_under_way: set[object] = set()
_was_forked_in_a_call = False


@contextmanager
def guarded() -> Iterator[None]:
    """Mark a block or function that may hold a lock, whether tgir's or a library's.

    If the process forks while any such block is running, the child may inherit a lock that nobody
    will release. So every guarded block in that child fails at once.

    Raises:
        Error: This process was forked while its parent was inside a guarded block.
    """
    if _was_forked_in_a_call:
        raise Error(
            "This process was forked while its parent was using tgir, so tgir could hang in it. "
            "Fork while no call is under way, or use multiprocessing's start method 'spawn'."
        )
    _calls_under_way.add(call := object())
    try:
        yield
    finally:
        _calls_under_way.discard(call)


def never_free_in_a_child(owner: object) -> None:
    """Leak an object whose destructor would wait for threads that only the parent process has."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


def _in_child() -> None:
    global _was_forked_in_a_call
    _was_forked_in_a_call |= bool(_calls_under_way)
    if faiss := sys.modules.get("faiss"):
        # With more threads, OpenMP would wait for workers that stayed behind in the parent.
        faiss.omp_set_num_threads(1)


os.register_at_fork(after_in_child=_in_child)
