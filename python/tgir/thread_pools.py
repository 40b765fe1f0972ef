"""Holds the thread pools of other libraries to a number of threads, for the length of a block.

Left alone, BLAS, OpenMP and OpenCV each start a thread for every core of the machine. A limit set
here never raises the one that the host program has chosen, and is undone when the block ends.

tgir's own kernels, ONNX Runtime and GDAL take their number of threads as an argument instead.
"""

import importlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from typing import Any

_MACHINE_CORES = os.cpu_count() or 1

_lock = threading.RLock()
_shared_pools: dict[str, "_SharedPool"] = {}
# A forked child must not inherit the lock from a thread that it does not have.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


class _SharedPool:
    """A pool with one size for the whole process, which several threads may limit at once.

    If each thread saved and restored the size, the last to leave could restore another's limit.
    So the first to enter saves it, the tightest limit applies, and the last to leave restores it.
    """

    def __init__(self, get_size: Callable[[], int], set_size: Callable[[int], object]) -> None:
        self._get_size, self._set_size = get_size, set_size
        self._limits: list[int] = []
        self._host_size = 0

    @contextmanager
    def limited(self, threads: int) -> Iterator[None]:
        """Hold the pool to at most `threads` for the length of the block."""
        with _lock:
            if not self._limits:
                self._host_size = self._get_size()
            # To some libraries, a size of 0 means a thread for every core.
            limit = min(threads, self._host_size or threads)
            self._limits.append(limit)
        try:
            self._resize()
            yield
        finally:
            with _lock:
                self._limits.remove(limit)
                self._resize()

    def _resize(self) -> None:
        with _lock:
            size = min(self._limits, default=self._host_size)
            if size != self._get_size():
                self._set_size(size)


def limit_shared_pool(
    name: str, threads: int, get_size: Callable[[], int], set_size: Callable[[int], object]
) -> AbstractContextManager[None]:
    """Limit a process-wide pool through its library's own calls. `name` identifies the pool."""
    return _shared_pools.setdefault(name, _SharedPool(get_size, set_size)).limited(threads)


def limit_by_option(module: Any, option: str, threads: int) -> AbstractContextManager[None]:
    """Limit a library that reads its number of threads from a variable of one of its modules."""
    return limit_shared_pool(
        f"{module.__name__}.{option}",
        threads,
        get_size=partial(getattr, module, option),
        set_size=partial(setattr, module, option),
    )


@contextmanager
def limit_blas_and_openmp(package: str, threads: int) -> Iterator[None]:
    """Limit the BLAS and OpenMP libraries that `package`, such as "numpy", brings with it.

    An OpenMP limit holds only for the calling thread, so enter this where the work is done.
    """
    with ExitStack() as limits:
        if threads < _MACHINE_CORES:
            controller = _libraries_after_importing(package)
            for library in controller.lib_controllers:
                if _is_per_thread(library):
                    limits.callback(library.set_num_threads, library.num_threads)
                    library.set_num_threads(min(threads, library.num_threads))
                else:
                    set_size = partial(_set_shared_size, controller, library)
                    limits.enter_context(
                        limit_shared_pool(
                            library.filepath, threads, library.get_num_threads, set_size
                        )
                    )
        yield


@cache
def _libraries_after_importing(package: str) -> Any:
    """Import `package`, and return a threadpoolctl controller of the libraries then loaded.

    The result is cached, as searching the loaded libraries takes milliseconds.
    """
    from threadpoolctl import ThreadpoolController

    importlib.import_module(package)
    return ThreadpoolController()


def _is_per_thread(library: Any) -> bool:
    """Return whether threadpoolctl limits this library for the calling thread alone."""
    if library.internal_api == "openblas":
        return bool(library.threading_layer == "openmp")
    return library.internal_api in ("openmp", "mkl")


def _set_shared_size(controller: Any, library: Any, size: int) -> None:
    # threadpoolctl reserves OpenBLAS for the first thread that resizes it, until that thread
    # leaves a `limit` block. This block limits nothing, but lets any thread resize it next.
    with controller.select(user_api=[]).limit():
        library.set_num_threads(size)
