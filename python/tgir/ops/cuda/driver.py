"""Asking the NVIDIA driver which GPUs there are. With none, TensorRT can crash the process."""

import ctypes
import os
from dataclasses import dataclass

from tgir.errors import DeviceError, NoGpuError

LIBRARY = "libcuda.so.1"
OLDEST_CAPABILITY = (7, 5)

# From cuda.h.
STUB_LIBRARY, NO_DEVICE = 34, 100
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76


@dataclass(frozen=True)
class Gpu:
    """One GPU, as the driver describes it.

    Attributes:
        index: Its number among the visible GPUs, as in "cuda:0".
        name: The name of its model.
        capability: Its compute capability, as (major, minor).
    """

    index: int
    name: str
    capability: tuple[int, int]
    memory: int
    """Its total memory in bytes."""

    def __str__(self) -> str:
        return f"{self.name} (cuda:{self.index})"


class Driver:
    """The NVIDIA driver's library, loaded and initialised.

    Raises:
        NoGpuError: There is no driver, or it sees no GPU.
        DeviceError: The driver does not work.
    """

    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL(LIBRARY)
        except OSError as error:
            raise NoGpuError(
                f"There is no NVIDIA driver ({LIBRARY} does not load). Install one or, in a "
                "container, pass the GPU in (docker run --gpus all)."
            ) from error
        self._call("cuInit", 0)

    def cuda_version(self) -> tuple[int, int]:
        """Return the newest CUDA version that this driver runs, as (major, minor)."""
        version = self._ask("cuDriverGetVersion")
        return version // 1000, version % 1000 // 10

    def gpus(self) -> list[Gpu]:
        """List the GPUs that this process can see."""
        return [self._gpu(index) for index in range(self._ask("cuDeviceGetCount"))]

    def usable_gpu(self, index: int) -> Gpu:
        """Return GPU number `index`, or raise `DeviceError` if it is missing or too old."""
        gpus = self.gpus()
        if index >= len(gpus):
            raise DeviceError(
                f"There is no GPU {index}. Choose one of: {', '.join(map(str, gpus)) or 'none'}."
            )
        if gpus[index].capability < OLDEST_CAPABILITY:
            raise DeviceError(f"{gpus[index]} is too old. Use a Turing GPU (2018) or a later one.")
        return gpus[index]

    def _gpu(self, index: int) -> Gpu:
        handle = self._ask("cuDeviceGet", index)
        name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
        self._call("cuDeviceGetName", name, len(name), handle)
        self._call("cuDeviceTotalMem_v2", ctypes.byref(memory), handle)
        major = self._ask("cuDeviceGetAttribute", CAPABILITY_MAJOR, handle)
        minor = self._ask("cuDeviceGetAttribute", CAPABILITY_MINOR, handle)
        return Gpu(index, name.value.decode(), (major, minor), memory.value)

    def _ask(self, function: str, *arguments: int) -> int:
        """Call a driver function whose first parameter receives an integer, and return that."""
        answer = ctypes.c_int()
        self._call(function, ctypes.byref(answer), *arguments)
        return answer.value

    def _call(self, function: str, *arguments: object) -> None:
        """Call a driver function, and raise `NoGpuError` or `DeviceError` if it fails."""
        status = getattr(self._library, function)(*arguments)
        if status in (NO_DEVICE, STUB_LIBRARY):
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            remedy = "nvidia-smi" if visible is None else f"CUDA_VISIBLE_DEVICES={visible!r}"
            raise NoGpuError(f"The NVIDIA driver sees no GPU. Check {remedy}.")
        if status:
            raise DeviceError(
                f"The NVIDIA driver does not work ({function} gave error {status}). Check "
                "nvidia-smi, and reboot if the driver was upgraded. A process that is forked from "
                "one that uses the GPU cannot use it: spawn it instead."
            )
