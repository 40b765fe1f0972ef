"""Taking other libraries' device arrays without a copy, on the stream that their owner uses."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from tgir.arrays import DeviceArray
from tgir.ops.cuda.libraries import cupy, gpu_failures

DLPACK_CUDA, DLPACK_CUDA_MANAGED = 2, 13


def is_on_device(array: Any) -> bool:
    """Return whether `array` is in a CUDA GPU's memory, whichever library it belongs to."""
    if hasattr(array, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in (DLPACK_CUDA, DLPACK_CUDA_MANAGED)
    return hasattr(array, "__cuda_array_interface__")


def is_tensor(array: object) -> bool:
    """Return whether `array` is a torch tensor, without importing torch."""
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def adopt(array: Any) -> DeviceArray:
    """Return a CuPy view of any library's device array, safe to read on the current stream.

    DLPack and the CUDA array interface both order the read after the owner's pending work.
    """
    if isinstance(array, cupy().ndarray):
        return array
    if hasattr(array, "__dlpack__"):
        return cupy().from_dlpack(array.detach() if is_tensor(array) else array)
    return cupy().asarray(array)


def dense_floats(values: Any) -> DeviceArray:
    """Return host or device values as contiguous float32 on the current GPU, copying if needed.

    Raises:
        TypeError: The values are not real numbers.
        ValueError: They are on another GPU.
    """
    array = adopt(values) if is_on_device(values) else np.asarray(values)
    if not np.can_cast(array.dtype, np.float32, "same_kind"):
        raise TypeError(f"{array.dtype} values are not real numbers.")
    if isinstance(array, np.ndarray):
        return cupy().asarray(np.ascontiguousarray(array, np.float32))
    if array.device.id != cupy().cuda.Device().id:
        raise ValueError("the arrays are on different GPUs. Move them to one.")
    return cupy().ascontiguousarray(array, np.float32)


@dataclass(frozen=True)
class _ForeignStream:
    """Another library's CUDA stream, in the form that CuPy's `Stream.from_external` takes."""

    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


@contextmanager
def working_beside(array: Any, doing: str) -> Iterator[Callable[[DeviceArray], Any]]:
    """Make the array's GPU current for a block, and also torch's stream if it is a tensor.

    CuPy's errors in the block become a `DeviceError` that quotes `doing`.

    Yields:
        A function that converts a CuPy result for the caller: to a tensor if `array` is one, and
        otherwise not at all.
    """
    cuda = cupy().cuda
    with gpu_failures(doing):
        if hasattr(array, "__dlpack_device__"):
            index = array.__dlpack_device__()[1]
        else:
            index = adopt(array).device.id
        with cuda.Device(index):
            if not is_tensor(array):
                yield lambda result: result
                return
            torch = sys.modules["torch"]
            theirs = _ForeignStream(torch.cuda.current_stream(index).cuda_stream)
            with cuda.Stream.from_external(theirs):
                yield torch.from_dlpack
