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
"""An array where the work is done: CuPy's on a GPU, which has no type stubs, else NumPy's."""

_parsing = threading.Lock()


def mapped(path: Path) -> Array:
    """An npy file. NumPy reads its header with `ast`, which is not thread-safe in Python 3.11."""
    with _parsing:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))


def unit_length(vectors: Array) -> Floats:
    """L2-normalise along the last axis, as float32. A zero vector stays zero."""
    result = vectors.astype(np.float32)
    norms = np.sqrt(np.einsum("...d,...d->...", result, result))[..., None]
    result /= np.where(norms > 0, norms, np.float32(1))
    return result
