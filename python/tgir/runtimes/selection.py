"""From a device's name to a runtime that works."""

import logging
import re
import threading
from collections.abc import Callable
from functools import cache

from tgir.errors import DeviceError, InputError, NoGpuError
from tgir.ops.cuda.driver import Driver
from tgir.ops.cuda.libraries import cupy
from tgir.runtimes.base import Runtime
from tgir.runtimes.cpu import CpuRuntime
from tgir.runtimes.cuda_device import CudaDevice, cuda_device
from tgir.runtimes.onnx_cuda import OnnxCudaRuntime
from tgir.runtimes.self_test import self_test
from tgir.runtimes.tensorrt.runtime import TensorRtRuntime
from tgir.settings import setting

logger = logging.getLogger(__name__)

# Best first.
GPU_RUNTIMES: dict[str, Callable[[CudaDevice], Runtime]] = {
    "tensorrt": TensorRtRuntime,
    "onnxruntime-gpu": OnnxCudaRuntime,
}


def select_runtime(device: str) -> Runtime:
    """`cuda` and `cuda:N` give a GPU or an error. `auto` logs what it chose, and why."""
    name, index = parse_device(device)
    if name == "cpu":
        return CpuRuntime()
    try:
        runtime = _gpu_runtime(index)
    except DeviceError as error:
        if name == "cuda":
            raise DeviceError(
                f"Cannot run on {device}. {error} To do without a GPU, use the device 'cpu'."
            ) from error
        if not isinstance(error, NoGpuError):
            logger.warning("The GPU cannot be used. %s", error)
        runtime = CpuRuntime()
    logger.info("Networks run on %s.", runtime.name)
    return runtime


def runtime_chooser(device: str) -> Callable[[], Runtime]:
    """Puts `auto` off until a runtime is needed, so that a search by id starts no GPU."""
    choose, choosing = cache(lambda: select_runtime(device)), threading.Lock()
    if parse_device(device)[0] != "auto":
        choose()

    def chosen() -> Runtime:
        with choosing:
            return choose()

    return chosen


def parse_device(device: str) -> tuple[str, int]:
    """Its kind, and a GPU's number."""
    match = re.fullmatch(r"auto|cpu|cuda(?::([0-9]{1,4}))?", str(device).strip().lower())
    if not match:
        raise InputError(f"There is no device {device!r}. Use 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    return match[0].partition(":")[0], int(match[1] or 0)


def _gpu_runtime(index: int) -> Runtime:
    wanted = setting("runner")
    driver = Driver()
    gpu = driver.usable_gpu(index)
    needed, (major, minor) = cupy().cuda.runtime.runtimeGetVersion() // 1000, driver.cuda_version()
    if major < needed:
        raise DeviceError(
            f"The NVIDIA driver runs CUDA up to {major}.{minor}, and CuPy needs {needed}. "
            "Upgrade the driver: CUDA 13 needs version 580."
        )
    device = cuda_device(gpu)
    faults: dict[str, str] = {}
    for name in [wanted] if wanted else GPU_RUNTIMES:
        try:
            runtime = GPU_RUNTIMES[name](device)
            self_test(runtime)
        except DeviceError as error:
            faults[name] = str(error)
            continue
        for passed_over, fault in faults.items():
            logger.info("Passed over %s. %s", passed_over, fault)
        return runtime
    raise DeviceError(" Or: ".join(dict.fromkeys(faults.values())))
