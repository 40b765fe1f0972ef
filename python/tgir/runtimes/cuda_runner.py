"""The part of running a graph on a GPU that TensorRT and ONNX Runtime share."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import cast

from tgir.arrays import DeviceArray
from tgir.models.graph import Graph
from tgir.ops.cuda.libraries import cupy
from tgir.runtimes.base import Runner
from tgir.runtimes.cuda_device import CudaDevice, CudaJob
from tgir.runtimes.device import Job

Arrays = Mapping[str, DeviceArray]


class CudaRunner(Runner):
    """A runner that allocates a graph's outputs with CuPy, for a subclass's library to fill."""

    device: CudaDevice

    def __init__(self, graph: Graph, device: CudaDevice) -> None:
        super().__init__(graph, device)
        self.signature = graph.signature()

    def enqueue(self, job: Job, **inputs: DeviceArray) -> dict[str, DeviceArray]:
        """Allocate the outputs and queue the graph. Their values are ready when the job ends."""
        cast("CudaJob", job).keep_alive(self)
        lengths = self.signature.axis_lengths(inputs)
        outputs = {
            name: cupy().empty(tensor.shape(lengths), tensor.dtype)
            for name, tensor in self.signature.outputs.items()
        }
        self._launch(inputs, outputs, lengths)
        return outputs

    @abstractmethod
    def _launch(self, inputs: Arrays, outputs: Arrays, lengths: Mapping[str, int]) -> None:
        """Queue the graph on the compute stream. `lengths` gives each dynamic axis's length."""
