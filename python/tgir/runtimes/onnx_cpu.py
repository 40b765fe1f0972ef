"""ONNX Runtime on the CPU."""

import os
from typing import Any
from weakref import WeakSet

import numpy as np

from tgir.arrays import Array
from tgir.errors import ModelError, explain
from tgir.forks import never_free_in_a_child
from tgir.models.graph import Graph
from tgir.runtimes.base import Runner, Runtime, require_finite
from tgir.runtimes.device import Cpu, Device, Job
from tgir.runtimes.onnx_session import onnxruntime, open_session
from tgir.settings import setting, usable_cores

CORES_PER_PICTURE = 2


class OnnxCpuRuntime(Runtime):
    name = "onnxruntime-cpu"
    device = Cpu()

    def __init__(self) -> None:
        self._prefers_int8 = setting("cpu_precision") == "int8"

    def load(self, graph: Graph) -> Runner:
        return OnnxCpuRunner(graph, self.device, self._prefers_int8 and graph.tolerates_int8)


class OnnxCpuRunner(Runner):
    def __init__(self, graph: Graph, device: Device, int8: bool = False) -> None:
        super().__init__(graph, device)
        self.int8 = int8
        onnxruntime()
        self._session: Any = self._open()
        self._outputs = [output.name for output in self._session.get_outputs()]
        _RUNNERS.add(self)

    def _open(self) -> Any:
        try:
            return open_session(self.graph, "CPUExecutionProvider", {}, usable_cores(), self.int8)
        except Exception as error:
            raise ModelError(
                f"Cannot load {self.graph.path}: {explain(error)}. "
                "Export or install the model again."
            ) from error

    def enqueue(self, job: Job, **inputs: Array) -> dict[str, Array]:
        self._session = self._session or self._open()
        if self.int8 and (pixels := inputs.get("pixels")) is not None:
            # int8 is fast enough to wait on memory, so few pictures at once must stay in the cache.
            step = max(1, usable_cores() // CORES_PER_PICTURE)
            batches = [{"pixels": pixels[at : at + step]} for at in range(0, len(pixels), step)]
            values = map(
                np.concatenate, zip(*(self._session.run(None, b) for b in batches), strict=True)
            )
        else:
            values = self._session.run(None, inputs)
        outputs = dict(zip(self._outputs, values, strict=True))
        return require_finite(outputs, self.graph)  # or a kernel would blame its own caller


_RUNNERS: WeakSet[OnnxCpuRunner] = WeakSet()


def _drop_inherited_sessions() -> None:
    """Their threads stayed with the parent."""
    for runner in _RUNNERS:
        never_free_in_a_child(runner._session)
        runner._session = None


os.register_at_fork(after_in_child=_drop_inherited_sessions)
