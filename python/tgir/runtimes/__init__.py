"""Back ends that run ONNX graphs, and the devices that they run on."""

from tgir.runtimes.base import Runner, Runtime
from tgir.runtimes.network import Network, Networks
from tgir.runtimes.selection import runtime_chooser, select_runtime

__all__ = ["Network", "Networks", "Runner", "Runtime", "runtime_chooser", "select_runtime"]
