"""What every call into the extension needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from tgir import _native
from tgir.arrays import Floats
from tgir.errors import InputError, explain
from tgir.settings import setting


@cache
def _best_path() -> str:
    return simd_paths()[0]


def simd_paths() -> list[str]:
    """The code paths that this processor can run, best first."""
    return _native.simd_paths()


def simd_path() -> str:
    """The path in use: the best one, unless the settings name another."""
    return str(setting("simd") or _best_path())


def dense_floats(values: ArrayLike) -> Floats:
    floats = np.asarray(values).astype(np.float32, casting="same_kind", copy=False)
    return np.require(floats, requirements=("C", "A"))


@contextmanager
def checked_arguments(operation: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError, BufferError) as error:
        raise InputError(f"{operation}: {explain(error)}") from error
