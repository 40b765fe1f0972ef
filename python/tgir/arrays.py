"""Array types, and the few functions on them that every layer shares."""

import threading
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
Array = NDArray[Any]
DeviceArray: TypeAlias = Any
"""An array on the device that does the work: CuPy's (untyped) on a GPU, and otherwise NumPy's."""

_header_lock = threading.Lock()


def mapped(path: Path) -> Array:
    """Map an npy file into memory, read-only. Any thread may call this."""
    # NumPy reads the file's header with `ast`, which is not thread-safe in Python 3.11.
    with _header_lock:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))


def unit_length(vectors: Array) -> Floats:
    """Return a float32 copy, L2-normalised along the last axis. A zero vector stays zero."""
    result = vectors.astype(np.float32)
    norms = np.sqrt(np.einsum("...d,...d->...", result, result))[..., None]
    result /= np.where(norms > 0, norms, np.float32(1))
    return result


def evenly_spread(count: int, most: int) -> Ints:
    """Choose up to `most` of the numbers from 0 to `count - 1`, at even distances."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)
