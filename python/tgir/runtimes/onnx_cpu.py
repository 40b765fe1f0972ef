"""ONNX Runtime on the CPU."""

from tgir.arrays import Array
from tgir.cores import usable_cores
from tgir.errors import ModelError, explain
from tgir.models.graph import Graph
from tgir.runtimes.base import Runner, Runtime, require_finite
from tgir.runtimes.device import Cpu, Device, Job
from tgir.runtimes.onnx_session import onnxruntime, open_session


class OnnxCpuRuntime(Runtime):
    name = "onnxruntime-cpu"
    device = Cpu()

    def load(self, graph: Graph) -> Runner:
        return OnnxCpuRunner(graph, self.device)


class OnnxCpuRunner(Runner):
    def __init__(self, graph: Graph, device: Device) -> None:
        super().__init__(graph, device)
        onnxruntime()
        try:
            self._session = open_session(graph, "CPUExecutionProvider", {}, usable_cores())
        except Exception as error:
            raise ModelError(
                f"Cannot load {graph.path}: {explain(error)}. Export or install the model again."
            ) from error
        self._outputs = [output.name for output in self._session.get_outputs()]

    def enqueue(self, job: Job, **inputs: Array) -> dict[str, Array]:
        outputs = dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
        return require_finite(outputs, self.graph)  # or a kernel would blame its own caller
