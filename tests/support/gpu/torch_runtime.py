"""A runner on torch, in the place of an engine: float16, on the pipeline's stream and buffers."""

import torch

from support.gpu.interpreter import Interpreter
from tgir.runtimes import Runtime
from tgir.runtimes.cuda_runner import CudaRunner
from tgir.runtimes.tensorrt.half import in_float16


class TorchRuntime(Runtime):
    def __init__(self, device):
        self.name, self.device = f"torch on {device.gpu}", device

    def load(self, graph):
        return TorchRunner(graph, self.device)


class TorchRunner(CudaRunner):
    def __init__(self, graph, device):
        super().__init__(graph, device)
        self._load(in_float16(graph))

    def use_float32(self):
        self._load(self.graph.fill(self.graph.weightless()))

    def _load(self, model):
        torch.cuda.synchronize()
        self._interpreter = Interpreter(model, lambda tensor: tensor.cuda())
        torch.cuda.synchronize()

    def _launch(self, inputs, outputs, lengths):
        with torch.cuda.stream(torch.cuda.ExternalStream(self.device.compute.ptr)):
            results = self._interpreter({n: torch.from_dlpack(a) for n, a in inputs.items()})
            for name, result in results.items():
                torch.from_dlpack(outputs[name]).copy_(result)
