"""Choosing a runtime that works for a device's name."""

import logging
import re
from collections.abc import Callable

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
from tgir.threads import once

logger = logging.getLogger(__name__)

# These are tried in order, so the best comes first.
GPU_RUNTIMES: dict[str, Callable[[CudaDevice], Runtime]] = {
    "tensorrt": TensorRtRuntime,
    "onnxruntime-gpu": OnnxCudaRuntime,
}


def select_runtime(device: str) -> Runtime:
    """Return the best runtime that works on a device, and log why any was passed over.

    Args:
        device: "cpu", "cuda", "cuda:N" or "auto". Only "auto" takes the CPU in place of a GPU, with
            a warning if there is a GPU that cannot be used.

    Raises:
        InputError: The name is not a device's.
        DeviceError: A GPU was asked for, and cannot be used.
    """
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
    """Return a thread-safe function that gives the device's runtime, which is chosen only once.

    A named device is checked now. "auto" is put off until the first call, so that a search by id
    starts no GPU.
    """
    choose = once(lambda: select_runtime(device))
    if parse_device(device)[0] != "auto":
        choose()
    return choose


def parse_device(device: str) -> tuple[str, int]:
    """Split a device's name into "auto", "cpu" or "cuda" and a GPU number, which defaults to 0.

    Raises:
        InputError: The name is not a device's.
    """
    match = re.fullmatch(r"auto|cpu|cuda(?::([0-9]{1,4}))?", str(device).strip().lower())
    if not match:
        raise InputError(f"There is no device {device!r}. Use 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    return match[0].partition(":")[0], int(match[1] or 0)


def _gpu_runtime(index: int) -> Runtime:
    """Return the first runtime that passes its self-test on GPU `index`, or raise `DeviceError`.

    If the setting `runner` names a runtime, only that one is tried.
    """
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
