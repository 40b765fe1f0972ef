"""What a forked child may use. It inherits locks, but not the threads that hold them."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tgir.errors import Error

_calls: set[object] = set()
_was_forked_in_a_call = False


@contextmanager
def guarded() -> Iterator[None]:
    """Goes around all work that may hold a lock, ours or a library's."""
    if _was_forked_in_a_call:
        raise Error(
            "This process was forked while its parent was using tgir, so tgir could hang in it. "
            "Fork while no call is under way, or use multiprocessing's start method 'spawn'."
        )
    _calls.add(call := object())
    try:
        yield
    finally:
        _calls.discard(call)


def never_free_in_a_child(owner: object) -> None:
    """For an object whose destructor would wait for threads that only the parent has."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


def _in_child() -> None:
    global _was_forked_in_a_call
    _was_forked_in_a_call |= bool(_calls)
    if faiss := sys.modules.get("faiss"):
        faiss.omp_set_num_threads(1)  # OpenMP would wait for this thread's old team


os.register_at_fork(after_in_child=_in_child)
