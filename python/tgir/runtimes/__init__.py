"""Back ends that run ONNX graphs, and the devices that they run on."""

from tgir.runtimes.base import Runner, Runtime
from tgir.runtimes.network import Network
from tgir.runtimes.selection import runtime_chooser, select_runtime

__all__ = ["Network", "Runner", "Runtime", "runtime_chooser", "select_runtime"]
