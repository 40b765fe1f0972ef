"""A lazy import of faiss, which most searches of a small index do without."""

from contextlib import AbstractContextManager
from typing import Any

from tgir.settings import usable_cores
from tgir.thread_pools import limit_blas_and_openmp


def limited_threads() -> AbstractContextManager[None]:
    """Hold faiss to the setting `threads`. Put it around every call that trains, adds or searches.

    `Settings.applied` cannot do this, as faiss may not have been imported when that is entered.
    """
    return limit_blas_and_openmp("faiss", usable_cores())


def __getattr__(name: str) -> Any:
    import faiss

    return getattr(faiss, name)
