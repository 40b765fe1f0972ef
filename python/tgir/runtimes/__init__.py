"""Back ends that run ONNX graphs."""

from tgir.errors import InputError, ModelError
from tgir.runtimes.base import Runner, Runtime
from tgir.runtimes.network import Network
from tgir.runtimes.onnx_cpu import OnnxCpuRuntime

__all__ = ["Network", "Runner", "Runtime", "select_runtime"]


def select_runtime(device: str) -> Runtime:
    if device in ("auto", "cpu"):
        return OnnxCpuRuntime()
    if str(device).partition(":")[0] == "cuda":
        raise ModelError("This version of tgir has no GPU runner. Use the device 'cpu' or 'auto'.")
    raise InputError(f"There is no device {device!r}. Use 'auto' or 'cpu'.")
