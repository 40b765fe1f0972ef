"""What the calls into the CPU kernels share: the choice of SIMD path, and argument handling."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from tgir import _native
from tgir.arrays import Floats
from tgir.errors import InputError, explain
from tgir.settings import setting

logger = logging.getLogger(__name__)


def simd_paths() -> list[str]:
    """List the SIMD code paths whose instructions this processor has.

    Returns:
        The paths' names, best first. The last is always "portable".
    """
    return _native.simd_paths()


def simd_path() -> str:
    """Name the code path in use: the one in the settings, or else the best that is right.

    Before its first use, a path's kernels are compared with the portable ones on small inputs. A
    path that disagrees is passed over with a warning.

    Returns:
        The path's name, such as "avx2".

    Raises:
        InputError: The settings name a path that disagrees.
    """
    if not (named := str(setting("simd"))):
        return _best_path()
    if fault := _fault_of(named):
        raise InputError(f"{fault} Unset TGIR_SIMD, or set it to another path.")
    return named


def simd_faults() -> list[str]:
    """Check each of this processor's code paths against the portable one.

    Returns:
        A message for each path that disagrees. The list is empty if all are right.
    """
    return [fault for path in simd_paths() if (fault := _fault_of(path))]


@cache
def _best_path() -> str:
    *fast, portable = simd_paths()
    for path in fast:
        if not (fault := _fault_of(path)):
            return path
        logger.warning("%s", fault)
    return portable


@cache
def _fault_of(path: str) -> str | None:
    # A name that is no path is left to the kernels, which refuse it.
    if path not in simd_paths() or not (kernel := _native.disagreeing_kernel(path)):
        return None
    return (
        f"The SIMD path {path!r} is not used, because its kernel {kernel!r} gives wrong results on "
        "this processor. Report this fault, with the output of `tgir doctor`."
    )


def dense_floats(values: ArrayLike) -> Floats:
    """Return real numbers as a contiguous, aligned float32 array, copying only if needed."""
    floats = np.asarray(values).astype(np.float32, casting="same_kind", copy=False)
    return np.require(floats, requirements=("C", "A"))


@contextmanager
def checked_arguments(operation: str) -> Iterator[None]:
    """Turn a bad argument's error in the block into an `InputError` that names `operation`."""
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError, BufferError) as error:
        raise InputError(f"{operation}: {explain(error)}") from error
